# NVIDIA Skyhook. Its only full Updates of a Skyhook add and remove its finalizer, so these rules hide no edit of its own.
resources:
  - resource: skyhooks.skyhook.nvidia.com
    # Go types cannot see past its own decoder, so they prove nothing about the empty values in a package.
    empties: drop
    ignore:
      # Its decoder copies each package's key into the package's name,
      - /spec/packages/*/name
      # and cuts each image at its first colon.
      - /spec/packages/*/image
