image: registry.example.com/agent
cluster: ""
