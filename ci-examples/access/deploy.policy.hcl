# For the main branch: deploy, promote, rollback, restart, stop and dispatch.
namespace "default" {
  capabilities = ["submit-job", "dispatch-job", "read-job", "read-logs"]
}
