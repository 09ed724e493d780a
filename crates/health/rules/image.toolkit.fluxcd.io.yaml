# Flux's image-reflector-controller and image-automation-controller.

- apiVersion: image.toolkit.fluxcd.io/v1
  kind: [ImagePolicy, ImageRepository, ImageUpdateAutomation]
  sameAs: kustomize.toolkit.fluxcd.io/Kustomization
