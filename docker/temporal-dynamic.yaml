# The width of the id columns in PostgreSQL.
limit.maxIDLength:
  - value: 255
# Lets a timer or a retry be shorter than a second.
history.timerProcessorMaxTimeShift:
  - value: 10ms
