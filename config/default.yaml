# putpatch's defaults. Copy this file, change what you need, and pass it with --config.

# rewrite: turn PUTs into patches and repairs.
# observe: decide and count, but forward every original.
# off:     do not inspect.
mode: rewrite

# When empty values ("", [], {}, null, and a false or 0 that vanishes) count as noise.
# auto: only where the controller's Go type proves it.
# keep: never. Without ignore rules, what is stored then equals the PUT but for spelling.
# drop: always.
# drop_untyped: always, but only in a write that none of the controller's Go types fits.
empties: auto

# What is sent for a write that has a real edit.
# repair:  the caller's PUT, with the stored spellings put back.
# forward: the original bytes.
edits: repair

# Which stale writes go through.
# auto:       a change of finalizers over changes to other finalizers.
# always:     a change of finalizers over anything. It can then act on an old view of the object, or pass twice.
# merge:      also any write that touches nothing that has changed. Read docs/conflicts.md before you use it.
# never:      none. Use this for a controller that takes a finalizer as a lock.
rebase: auto

# What a stale status write does where only its own field manager has changed the same paths.
#   conflict:  it gets a 409.
#   overwrite: it passes. This is for a status that is computed afresh, never for a counter.
ownStatus: conflict

# Whether the controller gets an extra watch event where its withheld noise would have raised the generation.
#   auto:  after a write that stores something. A controller that filters events by generation may need this to go on.
#   never: watches are relayed as they come.
wake: auto

# What a write does to labels, annotations, finalizers and fields that other managers own.
#   overwrite: it removes those that it leaves out, as it does directly.
#   keep:      it leaves them, as a server-side apply would. Read docs/others.md before you use it.
others: overwrite

# How a write without an edit is sent.
# patch: as a merge patch, or as a PUT of the stored object if the caller may not patch.
# put:   always as that PUT.
send: patch

# Whether the controller's Go types decide what is noise, and how it reads quantities: use or ignore.
types: use

# Each rule can override the settings above for one resource, and can name paths to ignore.
resources:
  # - resource: widgets.example.com   # plural.group, or a core plural; * matches any text
  #   empties: drop
  #   ignore:
  #     - /spec/packages/*/name       # a JSON pointer; * is any one key or index
  #   ignoreWithFinalizers: [/spec]   # the same, but only in a write that changes finalizers
  #   mayRemove: [/metadata/labels/*] # in spite of `others: keep`
  #   ignoreIfOwnedByOthers: [/spec/replicas]
  #   throttle: [/status/lastSync]    # stored at most once a minute, unless more changes
