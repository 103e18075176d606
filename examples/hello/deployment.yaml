apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 2
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
    spec:
      containers:
        - name: web
          # Every Slipway node has this image, so nothing is pulled.
          image: slipway.local/web:1
          env:
            - name: MESSAGE
              value: Hello from Git
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /
              port: 8080
            periodSeconds: 1
          lifecycle:
            # Keeps answering until the Service has stopped sending requests here.
            preStop:
              sleep:
                seconds: 2
