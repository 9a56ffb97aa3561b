package main

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Pool is the kind in tests/data/pools.yaml.
type Pool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec,omitempty"`
	Status            Status `json:"status,omitempty"`
}

// Spec has a value that Go respells, a struct that Go adds, and a text that only the controller changes.
type Spec struct {
	CPU     *resource.Quantity `json:"cpu,omitempty"`
	Scaling Scaling            `json:"scaling,omitempty"`
	Timeout string             `json:"timeout,omitempty"`
}

// Scaling has a field that the CRD defaults to 3.
type Scaling struct {
	Workers int `json:"workers,omitempty"`
}

// Status has the controller's conclusions, and a field of another writer's.
type Status struct {
	Phase   string             `json:"phase,omitempty"`
	Workers int                `json:"workers,omitempty"`
	Theirs  string             `json:"theirs,omitempty"`
	Used    *resource.Quantity `json:"used,omitempty"`
}

// PoolList is a list of Pools.
type PoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Pool `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (p *Pool) DeepCopyObject() runtime.Object {
	to := clone(p)
	// The way through JSON respells it, which a generated deep copy does not.
	if p.Spec.CPU != nil {
		*to.Spec.CPU = p.Spec.CPU.DeepCopy()
	}
	return to
}

// DeepCopyObject implements runtime.Object.
func (l *PoolList) DeepCopyObject() runtime.Object { return clone(l) }

func clone[T any](from *T) *T {
	var to T
	must(0, json.Unmarshal(must(json.Marshal(from)), &to))
	return &to
}
