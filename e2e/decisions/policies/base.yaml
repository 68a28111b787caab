version: 1
tenants: [{tenant_id: acme}]
roles: [{name: pipeline, scopes: [admin:policy]}]
