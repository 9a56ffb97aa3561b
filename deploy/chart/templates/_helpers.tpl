{{/* The version of the admission API to use. A plain `helm template` knows no server, and lists no kinds at all. */}}
{{- define "putpatch.policyVersion" -}}
  {{- $served := .Capabilities.APIVersions -}}
  {{- if .Values.policy.version -}}
    {{- .Values.policy.version -}}
  {{- else if $served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
    v1
  {{- else if or ($served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy") (not ($served.Has "v1/Pod")) -}}
    v1beta1
  {{- else -}}
    {{- fail "this server has no MutatingAdmissionPolicy. Kubernetes 1.36 has it, and 1.34 behind a feature gate. Or set policy.enabled=false, and use `putpatch inject`" -}}
  {{- end -}}
{{- end -}}

{{/* Given the chart's context, a setting and a kind of the Prometheus operator: "yes" if that is to be installed. */}}
{{- define "putpatch.isWanted" -}}
  {{- $isServed := .root.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" .kind) -}}
  {{- $setting := toString .enabled -}}
  {{- if or (eq $setting "true") (and (eq $setting "auto") $isServed) -}}
    yes
  {{- end -}}
{{- end -}}

{{/* The image's reference, which the values have whole or in parts. */}}
{{- define "putpatch.image" -}}
  {{- $image := required "set image to the putpatch image that you have built" .Values.image -}}
  {{- if kindIs "string" $image -}}
    {{- $image -}}
  {{- else -}}
    {{- $_ := required "set image.tag or image.digest" (or $image.tag $image.digest "") -}}
    {{- with $image.registry }}{{ trimSuffix "/" . }}/{{ end }}{{ $image.repository }}
    {{- with $image.tag }}:{{ . }}{{ end }}
    {{- with $image.digest }}@{{ . }}{{ end -}}
  {{- end -}}
{{- end -}}

{{/* Given a mode. Helm reads a bare off as false. */}}
{{- define "putpatch.mode" -}}
  {{- if kindIs "bool" . }}off{{ else }}{{ default "" . }}{{ end -}}
{{- end -}}

{{/* The sidecars' config as JSON, or nothing. The presets' rules go first, so that the user's own can override them. */}}
{{- define "putpatch.config" -}}
  {{- $values := .Values.policy -}}
  {{- $config := deepCopy (default dict $values.config) -}}
  {{- $presets := fromJson (.Files.Get "files/presets.json") -}}
  {{- $rules := list -}}
  {{- range uniq (default list $values.presets) -}}
    {{- $rules = concat $rules (get $presets .) -}}
  {{- end -}}
  {{- $rules = concat $rules (default list $config.resources) -}}
  {{- range append $rules $config -}}
    {{- if kindIs "bool" .mode }}{{ $_ := set . "mode" "off" }}{{ end -}}
  {{- end -}}
  {{- if $rules }}{{ $_ := set $config "resources" $rules }}{{ end -}}
  {{- if and $config $values.configMap -}}
    {{- fail "policy.configMap would replace policy.config and policy.presets in every pod. Set one or the other" -}}
  {{- end -}}
  {{- /* Linux starts no program with an argument of 128 KiB: MAX_ARG_STRLEN. */ -}}
  {{- if gt (len (toJson $config)) 100000 -}}
    {{- fail "policy.config is over 100,000 bytes. Use a ConfigMap" -}}
  {{- end -}}
  {{- with $config }}{{ toJson . }}{{ end -}}
{{- end -}}
