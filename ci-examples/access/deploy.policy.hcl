# For the main branch: deploy, promote, rollback, restart, stop and dispatch.
namespace "default" {
  capabilities = ["submit-job", "dispatch-job", "list-jobs", "read-job", "read-logs"]

  variables {
    path "nomad-gate/*" {
      capabilities = ["read", "list", "write", "destroy"]
    }
  }
}
