# For previews. It lets whoever can open a pull request run containers on your cluster.
namespace "preview" {
  capabilities = ["submit-job", "read-job", "read-logs"]

  variables {
    path "nomad-gate/*" {
      capabilities = ["read", "list", "write", "destroy"]
    }
  }
}
