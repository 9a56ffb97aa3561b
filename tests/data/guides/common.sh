# shellcheck shell=bash
# What every page's commands run in: a folder with a chart and a manifest of the operator, and a chart of its objects.
#
# A scene defines set_up and verify, and may define after_block. HAS_KUBELET is set where pods really run.
set -euo pipefail
unset XDG_STATE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME
mkdir "$HOME/work"
cd "$HOME/work"
cp -r "$PROJECT/deploy" "$PROJECT/docs" .

await() {
  local deadline=$((SECONDS + 90))
  until "$@" >"$HOME/awaited" 2>&1; do
    if ((SECONDS > deadline)); then
      echo "timed out waiting for: $*" >&2
      cat "$HOME/awaited" >&2
      return 1
    fi
    sleep 0.3
  done
}

has_kubelet() {
  [[ -n ${HAS_KUBELET:-} ]]
}

kubectl() {
  if has_kubelet || [[ $* != 'rollout status'* ]]; then
    command kubectl "$@"
  fi
}

# A person is slower than a pod's first seconds. Without pods, these two only have to accept their arguments.
putpatch() {
  if [[ $* != check* && $* != 'report -'* ]]; then
    command putpatch "$@"
  elif has_kubelet; then
    await command putpatch "$@"
    cat "$HOME/awaited"
  else
    command putpatch "$@" || [[ $? != 2 ]]
  fi
}

# Writes the operator's chart, and its manifest, which names no namespace.
write_operator() {
  local command=${1:-'operator, --in-cluster, --namespace, shop'}
  mkdir -p chart/templates
  echo '{apiVersion: v2, name: chart, version: 1.0.0}' >chart/Chart.yaml
  touch chart/values.yaml
  cat >chart/templates/operator.yaml <<END
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
  namespace: {{ .Release.Namespace }}
spec:
  selector: {matchLabels: {app: my-operator}}
  template:
    metadata:
      labels: {app: my-operator}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: manager
          image: example.com/scripted:1
          command: [$command]
END
  grep -v Release.Namespace chart/templates/operator.yaml >operator.yaml
  kubectl create namespace operators
  kubectl create namespace shop
  kubectl create rolebinding operator -n shop --clusterrole cluster-admin --serviceaccount operators:default
}

apply_operator() {
  write_operator "$@"
  kubectl apply -n operators -f operator.yaml
}

install_shop() {
  mkdir -p shop-chart/templates
  echo '{apiVersion: v2, name: shop, version: 1.0.0}' >shop-chart/Chart.yaml
  echo '{"apiVersion": "legacy.test/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": {"image": "a", "cpuLimit": "4000m"}}' \
    >shop-chart/templates/widget.yaml
  helm install shop ./shop-chart -n shop
}

is_stored_as() {
  [[ $(kubectl get -n shop widget/"$1" -o 'jsonpath={.spec.cpuLimit} {.status.phase}') == "$2 Ready" ]]
}

# Has the unprotected operator break the release shop.
damage_shop() {
  install_shop
  if has_kubelet; then
    await is_stored_as w 4
  else
    operator --namespace shop >/dev/null 2>&1 &
    local operator=$! result=0
    await is_stored_as w 4 || result=$?
    kill "$operator"
    ((result == 0))
  fi
  { helm upgrade shop ./shop-chart -n shop 2>&1 || true; } | grep 'conflict with "legacy-operator"'
}

verify_shop_is_mended() {
  helm upgrade shop ./shop-chart -n shop
  is_stored_as w 4000m
}

verify_workload_has_sidecar() {
  kubectl get -n operators deploy/my-operator -o yaml | grep -- --hook-output
}

# A new object keeps its spelling.
verify_operator_is_protected() {
  has_kubelet || return 0
  local name=new-$RANDOM
  echo "{apiVersion: legacy.test/v1, kind: Widget, metadata: {name: $name}, spec: {image: a, cpuLimit: 4000m}}" |
    sed '1i ---' | kubectl apply --server-side -n shop -f -
  await is_stored_as "$name" 4000m
}

# The policy takes a moment to come into force.
await_policy() {
  await policy_injects
}

policy_injects() {
  local mount='{"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}'
  kubectl create -n operators --dry-run=server -o yaml -f - <<END | grep "image: ${1:-example.com/putpatch}"
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial", "annotations": {"putpatch/inject": "enabled"}},
 "spec": {"containers": [{"name": "a", "image": "a", "volumeMounts": [$mount]}], "volumes": [{"name": "token", "emptyDir": {}}]}}
END
}

start_git_repository() {
  git init --quiet --bare "$HOME/remote"
  git init --quiet
  git config user.name test
  git config user.email test@example.invalid
  git config push.default current
  git remote add origin "$HOME/remote"
  printf 'namespace: operators\nresources:\n  - operator.yaml\n' >kustomization.yaml
  git add operator.yaml chart kustomization.yaml
  git commit --quiet -m 'Install the operator'
}

# Applies what has been pushed, by force, as Flux and Argo CD do. Its standard input is the rendered manifests.
sync_as() {
  kubectl apply --server-side --force-conflicts --field-manager "$1" -n operators -f -
}

fetch_pushed() {
  rm -rf "$HOME/pushed"
  git clone --quiet "$HOME/remote" "$HOME/pushed"
}

after_block() {
  :
}

# The pages share one node.
tear_down() {
  has_kubelet || return 0
  kubectl delete -n operators deployments --all --cascade=foreground
  for widget in $(kubectl get -n shop widgets -o name); do
    kubectl patch -n shop "$widget" --type merge -p '{"metadata": {"finalizers": null}}'
  done
  helm uninstall putpatch -n putpatch --ignore-not-found
  kubectl delete namespace operators shop
} >/dev/null

has_one_pod() {
  [[ $(kubectl get -n operators pods -o name | wc -l) == 1 ]]
}
