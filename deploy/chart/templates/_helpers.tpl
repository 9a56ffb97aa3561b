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
