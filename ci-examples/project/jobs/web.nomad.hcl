# A Docker service with a Consul check, behind Traefik. Its image listens on port 8080 and answers /health.

variable "image" {
  type = string
}

variable "instances" {
  type    = number
  default = 2
}

job "web" {
  group "web" {
    count = var.instances
    # Longer than Traefik takes to notice that an allocation has left.
    shutdown_delay = "20s"

    update {
      max_parallel     = 1
      min_healthy_time = "10s"
      healthy_deadline = "3m"
    }

    network {
      port "http" {
        to = 8080
      }
    }

    # Consul keeps it from Traefik until its check passes, so it may be on the group.
    service {
      name = "web"
      port = "http"
      tags = ["traefik.enable=true", "traefik.http.routers.shop.rule=Host(`shop.example.com`)"]

      check {
        type     = "http"
        path     = "/health"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "web" {
      driver = "docker"

      config {
        image = var.image
        ports = ["http"]
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
