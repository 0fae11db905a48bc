apiVersion: example.com/v1
kind: Tenant
metadata:
  name: shop
spec:
  environments: [staging, live]
