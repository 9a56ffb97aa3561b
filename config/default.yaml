# putpatch's defaults. Copy this file, change what you need, and pass it with --config.

# rewrite: turn PUTs into patches and repairs.
# observe: decide and count, but forward every original.
# off:     do not inspect.
mode: rewrite

# When empty values ("", [], {}, null, and a false or 0 that vanishes) count as noise.
# auto: in a write that changes finalizers and has no edit.
# keep: never. Without ignore rules, what is stored then equals the PUT but for spelling.
# drop: always.
empties: auto

# What is sent for a write that has a real edit.
# repair:  the caller's PUT, with the stored spellings put back.
# forward: the original bytes.
edits: repair

# What may have changed since the caller's read, for its stale finalizer write to go through.
# finalizers: only finalizers.
# always:     anything. A removal can then act on an old view of the object.
# never:      nothing. Use this for a controller that takes a finalizer as a lock.
rebase: finalizers

# How a write without an edit is sent.
# patch: as a merge patch, or as a PUT of the stored object if the caller may not patch.
# put:   always as that PUT.
send: patch

# Each rule can override the settings above for one resource, and can name paths to ignore.
resources:
  # - resource: widgets.example.com   # plural.group, or a core plural; * matches any text
  #   empties: drop
  #   ignore:
  #     - /spec/packages/*/name       # a JSON pointer; * is any one key or index
