apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  # `npm run manifests` writes this from the controller.
  - manifests.yaml
  - controller.yaml
images:
  - name: controller
    # Where you pushed the image.
    newName: localhost/project-name
    newTag: 0.1.0
