# For pull requests. It can plan and read jobs, and can change nothing. It needs Nomad 1.11.2 or later.
namespace "default" {
  capabilities = ["parse-job", "plan-job", "read-job"]

  variables {
    path "nomad-gate/*" {
      capabilities = ["read", "list"]
    }
  }
}
