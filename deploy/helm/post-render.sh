#!/bin/sh
# A Helm 3 post-renderer. It needs putpatch on PATH, and takes the flags of `putpatch inject`.
exec putpatch inject "$@"
