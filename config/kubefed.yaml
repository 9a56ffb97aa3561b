# KubeFed. It sends unstructured objects with sorted finalizers and no noise. Its trouble is conflicts with other writers.
resources:
  - resource: federated*.types.kubefed.io
    # Its finalizer writes also race with status and spec writes. With always, a removal can act on an old view of the
    # object, as it would if KubeFed sent an unlocked patch.
    rebase: always
