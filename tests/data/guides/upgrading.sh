# shellcheck shell=bash
# The chart is installed, and the operator has an older sidecar.

set_up() {
  write_operator
  helm install putpatch deploy/chart -n putpatch --create-namespace --set image=example.com/putpatch:0.1.0
  putpatch inject --image example.com/putpatch:0.1.0 operator.yaml | kubectl apply -n operators -f -
}

after_block() {
  case $1 in
    1) kubectl get -n operators deploy/my-operator -o yaml | grep 'image: example.com/putpatch:0.2.0' ;;
    2) await policy_injects example.com/putpatch:0.2.0 ;;
    3) verify_operator_is_protected ;;
  esac
}

verify() {
  [[ $(kubectl get -n operators deploy/my-operator -o 'jsonpath={.spec.template}') != *putpatch* ]]
}
