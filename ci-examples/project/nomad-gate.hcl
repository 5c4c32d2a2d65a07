project  = "shop"
jobspecs = ["jobs/*.nomad.hcl"]

environment "production" {
  vars = { instances = 3 }
}

job "web" {
  needs = ["migrate"]
  # It calls the allocations, so the runner has to reach the nodes.
  verify = ["./smoke.sh"]

  # probe { url = "https://shop.example.com/" }
}
