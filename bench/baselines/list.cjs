// The least that a program can do to list workflows with Temporal's own client.
const { Connection } = require('@temporalio/client');

void Connection.lazy({ address: process.argv[2] })
  .workflowService.listWorkflowExecutions({ namespace: 'default', pageSize: 20 })
  .then(() => process.exit());
