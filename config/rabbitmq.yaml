# The RabbitMQ cluster operator 2.19. It sets a missing /spec/image by a full Update, which putpatch repairs, and then
# repeats a no-op Update on every reconcile.
resources:
  - resource: rabbitmqclusters.rabbitmq.com
    # Its role may update but not patch. This saves the refused attempt.
    send: put
    # Its no-op would lose a toleration's `value: ""`. Its Go types prove that to be noise. Without them, this keeps it,
    # and any other empty value.
    empties: drop_untyped
