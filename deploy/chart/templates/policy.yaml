{{- /*
files/policy.yaml is what `putpatch inject -o policy` prints. Its first variables hold the settings, and are replaced here.
JSON is valid CEL, so a value stays text whatever it holds. A value can be null, or absent under --reuse-values.
*/ -}}
{{- if .Values.policy.enabled }}
{{- $values := .Values.policy }}

{{- /* The kubelet would replace $(NAME) in an argument, and turns $$ back into $. */ -}}
{{- $arguments := list }}
{{- range $values.sidecarArgs }}
  {{- $arguments = append $arguments (replace "$" "$$" .) }}
{{- end }}

{{- $amounts := dict }}
{{- range $key := list "requests" "limits" }}
  {{- range $name := list "cpu" "memory" }}
    {{- $_ := set $amounts (print $key "." $name) (toString (dig $key $name "0" (default dict $values.resources))) }}
  {{- end }}
{{- end }}

{{- $settings := dict
  "image" (include "putpatch.image" .)
  "givenMode" (include "putpatch.mode" $values.mode)
  "givenConfigText" (replace "$" "$$" (include "putpatch.config" .))
  "givenAmounts" $amounts
  "givenConfigMap" $values.configMap
  "givenReadsTypes" $values.readTypes
  "givenContainers" $values.containers
  "arguments" $arguments
  "pullSecrets" (uniq $values.pullSecrets)
}}
{{- $source := .Files.Get "files/policy.yaml" }}
{{- $_ := set $settings "revision" (print $source (toJson $settings) | sha256sum | trunc 16) }}
{{- $_ := set $settings "givenWish" (ternary "" "enabled" (empty (or $values.namespaceSelector $values.podSelector))) }}

{{- range splitList "\n---\n" $source }}
  {{- $object := fromYaml . }}
  {{- $_ := set $object.metadata "labels" (default dict $.Values.commonLabels) }}
  {{- with $object.spec.matchResources }}
    {{- $own := default dict $values.namespaceSelector }}
    {{- $expressions := concat .namespaceSelector.matchExpressions (default list $own.matchExpressions) }}
    {{- $_ := set . "namespaceSelector" (dict "matchLabels" (default dict $own.matchLabels) "matchExpressions" $expressions) }}
    {{- $_ := set . "objectSelector" (default dict $values.podSelector) }}
  {{- end }}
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
