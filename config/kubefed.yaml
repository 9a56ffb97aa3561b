# KubeFed. It sends unstructured objects with sorted finalizers and no noise. Its trouble is conflicts with other writers.
resources:
  - resource: federated*.types.kubefed.io
    # Its role may update but not patch. This saves the refused attempt.
    send: put
    # After a 409 on a status write, it reads the object again and writes the status that it had already collected:
    # see setFederatedStatus in https://github.com/kubernetes-retired/kubefed/blob/d6f10d29c/pkg/controller/sync/controller.go.
    # So that conflict protects nothing. A finalizer's removal can then act on an old view of the object.
    rebase: merge
    # Its second reconcile often reads a cache that lacks its own first status write. It computes that status afresh.
    ownStatus: overwrite
