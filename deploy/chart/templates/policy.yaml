{{- /*
files/policy.yaml is what `putpatch inject -o policy` prints. Its first variables hold the settings, and are replaced here.
JSON is valid CEL, so a value stays text whatever it holds.
*/ -}}
{{- if .Values.policy.enabled }}
{{- $values := .Values.policy }}

{{- /* The kubelet would replace $(NAME) in an argument, and turns $$ back into $. */ -}}
{{- $arguments := list }}
{{- range $values.sidecarArgs }}
  {{- $arguments = append $arguments (replace "$" "$$" .) }}
{{- end }}

{{- $settings := dict
  "image" (required "set image to the putpatch image that you have built" .Values.image)
  "givenMode" $values.mode
  "givenConfigMap" $values.configMap
  "givenReadsTypes" $values.readTypes
  "givenContainers" $values.containers
  "arguments" $arguments
  "pullSecrets" (uniq $values.pullSecrets)
}}

{{- range splitList "\n---\n" (.Files.Get "files/policy.yaml") }}
  {{- $object := fromYaml . }}
  {{- $_ := set $object "apiVersion" (print "admissionregistration.k8s.io/" (include "putpatch.policyVersion" $)) }}
  {{- range $object.spec.variables }}
    {{- if hasKey $settings .name }}
      {{- $_ := set . "expression" (toJson (get $settings .name)) }}
    {{- end }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
