apiVersion: v2
name: agent
description: A node agent, as an example of an add-on
version: 1.0.0
