apiVersion: project-name.example.com/v1
kind: Greeting
metadata:
  name: hello
spec:
  message: Hello, world
