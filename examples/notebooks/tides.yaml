# Put tides.ipynb in a repository of yours, and give its url here.
apiVersion: mlops.mlops.dev/v1alpha1
kind: NotebookValidationJob
metadata:
  name: tides
spec:
  notebook: &tides
    git:
      url: https://git.example.com/notebooks.git
      ref: main
    path: tides.ipynb
  goldenNotebook: *tides
  podConfig:
    containerImage: quay.io/jupyter/minimal-notebook:latest
  timeout: 5m
