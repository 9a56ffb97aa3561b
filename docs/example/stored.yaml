# A widget as the apiserver has it.
apiVersion: example.com/v1
kind: Widget
metadata:
  name: demo
  namespace: shop
  resourceVersion: "7"
spec:
  cpuLimit: 4000m
