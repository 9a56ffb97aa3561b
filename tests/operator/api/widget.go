// Package api holds the Widget kind, typed the way kubebuilder projects are.
package api

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// GroupVersion is the API that crd.yaml defines.
var GroupVersion = schema.GroupVersion{Group: "legacy.test", Version: "v1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}

// Widget is the resource that the operator reconciles.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec,omitempty"`
	Status            Status `json:"status,omitempty"`
}

// Spec has one field for each way in which Go's serializer changes what it read.
type Spec struct {
	Image       string                      `json:"image,omitempty"`
	CPULimit    *resource.Quantity          `json:"cpuLimit,omitempty"`
	MemoryLimit *resource.Quantity          `json:"memoryLimit,omitempty"`
	Resources   corev1.ResourceRequirements `json:"resources,omitempty"`
	Interval    *metav1.Duration            `json:"interval,omitempty"`
	Since       *metav1.Time                `json:"since,omitempty"`
	Port        *intstr.IntOrString         `json:"port,omitempty"`
	Replicas    int64                       `json:"replicas,omitempty"`
	Retries     *int32                      `json:"retries,omitempty"`
	Ratio       float64                     `json:"ratio,omitempty"`
	Paused      bool                        `json:"paused,omitempty"`
	Serial      bool                        `json:"serial,omitempty"`
	Prune       bool                        `json:"prune,omitempty"`
	Args        []string                    `json:"args,omitempty"`
	Zones       []string                    `json:"zones"`
	Env         map[string]string           `json:"env,omitempty"`
	TLS         TLS                         `json:"tls,omitempty"`
	Packages    map[string]Part             `json:"packages,omitempty"`
	Tiers       []Part                      `json:"tiers,omitempty"`
	Steps       []Part                      `json:"steps,omitempty"`
	Template    *corev1.PodTemplateSpec     `json:"template,omitempty"`
}

// TLS is a struct by value, which omitempty never leaves out.
type TLS struct {
	Secret string `json:"secret,omitempty"`
}

// Part is used as a map's value, in a keyed list and in an atomic list.
type Part struct {
	Name    string             `json:"name,omitempty"`
	Version string             `json:"version,omitempty"`
	CPU     *resource.Quantity `json:"cpu,omitempty"`
	Weight  int32              `json:"weight,omitempty"`
	TLS     TLS                `json:"tls,omitempty"`
}

// Status is written through the status subresource.
type Status struct {
	Phase              string `json:"phase,omitempty"`
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
}

// WidgetList is a list of Widgets.
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object { return clone(w) }

// DeepCopyObject implements runtime.Object.
func (l *WidgetList) DeepCopyObject() runtime.Object { return clone(l) }

func clone[T any](from *T) *T {
	var to T
	text, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(text, &to)
	}
	if err != nil {
		panic(err)
	}
	return &to
}
