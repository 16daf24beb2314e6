variable "token" {
  default   = "tulip-4711"
  sensitive = true
}

cluster "demo" {
  project            = "demo-project"
  region             = "us-central1"
  zones              = ["us-central1-a", "us-central1-b"]
  kubernetes_version = "1.34.3"
}

instance "db" {
  zone = "us-central1-a" # of db
}

instance "app" {
  zone           = "us-central1-a"
  labels         = { tier = "web" }
  metadata       = { peers = base64encode("db ${instance.db.internal_ip}") }
  startup_script = "echo hello\nping ${instance.db.internal_ip}\n"
}

firewall "web" {
  source_ranges = ["198.51.100.0/24"]
  target_tags   = [instance.app.tag]

  allow {
    protocol = "tcp"
    ports    = ["80", "443"]
  }
}

firewall "ssh" {
  for_each      = { lisbon = "203.0.113.0/25", osaka = "203.0.113.128/25" }
  source_ranges = [each.value]

  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}

firewall "ping" {
  name          = "demo-ping"
  source_ranges = ["${instance.db.internal_ip}/32"]

  allow {
    protocol = "icmp"
  }
}

output "db" {
  value = instance.db.internal_ip
}

output "url" {
  value = "postgres://${instance.db.internal_ip}:5432"
}

output "facts" {
  value = { count = 2, ratio = 0.5, public = false, nothing = null, tags = [instance.app.tag] }
}

output "token" {
  value     = var.token
  sensitive = true
}
