# A Helm 4 post-renderer. It needs putpatch on PATH, and takes the flags of `putpatch inject`.
apiVersion: v1
type: postrenderer/v1
name: putpatch
version: 0.2.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: putpatch
      args: [inject]
