# What its operator PUTs in order to add a finalizer.
apiVersion: example.com/v1
kind: Widget
metadata:
  name: demo
  namespace: shop
  resourceVersion: "7"
  finalizers: [example.com/cleanup]
spec:
  cpuLimit: "4"
