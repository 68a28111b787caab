openapi: 3.0.3
info: {title: Tickets API, version: "1"}
servers: [{url: /v1}]
security: [{key: []}]
paths:
  /tickets:
    get:
      operationId: listTickets
      parameters:
        - {name: q, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: words, in: query, style: spaceDelimited, explode: false, schema: {type: array, items: {type: string}}}
        - {name: teams, in: query, style: pipeDelimited, explode: false, schema: {type: array, items: {type: string}}}
        - {name: filter, in: query, style: deepObject, explode: true, schema: {$ref: "#/components/schemas/Filter"}}
        - {name: near, in: query, content: {application/json: {schema: {$ref: "#/components/schemas/Filter"}}}}
        - {name: X-Regions, in: header, schema: {type: array, items: {type: string}}}
      responses: &ok {200: {description: OK}}
  /tickets/export:
    get: {operationId: exportTickets, responses: *ok}
  /tickets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get: {operationId: getTicket, responses: *ok}
    put:
      operationId: updateTicket
      summary: Update a ticket
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id]
              properties: {id: {type: integer}, subject: {type: string}, password: {type: string}}
      responses: *ok
  /boards/{labels}/{cells}:
    get:
      operationId: getBoard
      parameters:
        - {name: labels, in: path, required: true, style: label, explode: true, schema: {type: array, items: {type: string}}}
        - {name: cells, in: path, required: true, style: matrix, schema: {type: array, items: {type: integer}}}
      responses: *ok
  /notes:
    post:
      operationId: addNote
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {text: {type: string}, to: {type: array, items: {type: string}}}}
      responses: *ok
  /attachments:
    post:
      requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses: *ok
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-API-Key}}
  schemas:
    Filter: {type: object, properties: {state: {type: string}, age: {type: integer}}}
