id: claim-payout
version: 1
worker: payout_agent
owner: claims
objective: 0.95
schema_version: "2"
intent_stack:
  - {layer: business, value: Pay each valid claim once}
  - {layer: task, value: Pay the loss less the deductible}
precondition:
  schema: {type: object, required: [shipment, loss, deductible]}
  accepts_schema_versions: ["2"]
obligation:
  schema:
    type: object
    required: [status]
    properties:
      amount: {type: number, minimum: 0}
  owns: [amount]
criteria:
  - Pays no claim that the policy excludes
allowed_tools: [send_payment]
remedy:
  - {action: escalate, to: claims}
