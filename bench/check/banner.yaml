apiVersion: example.com/v1
kind: Banner
metadata:
  name: hello
spec:
  text: Hi
