#!/usr/bin/env bash
# Writes the files in deploy/ that are the program's output. Start it with `make generated`.
set -euo pipefail
cd "$(dirname "$0")/.."
putpatch=$1

"$putpatch" inject --image putpatch -o policy --policy-version v1 >deploy/chart/files/policy.yaml
"$putpatch" chart schema >deploy/chart/values.schema.json
"$putpatch" chart presets >deploy/chart/files/presets.json

# The component cannot see the pod, so it is what suits one that runs as root under a seccomp profile.
{
  echo "# From \`make generated\`. A test keeps it the same as the output of \`putpatch inject -o patch\`."
  "$putpatch" inject --image putpatch -o patch <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      securityContext: {runAsUser: 0, seccompProfile: {type: RuntimeDefault}}
      containers: [{name: manager}]
END
} >deploy/kustomize/sidecar.yaml
