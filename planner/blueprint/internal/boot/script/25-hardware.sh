# ---- Hardware

# mount_local_ssds puts the kubelet's and containerd's folders on the local SSDs, as one striped disk.
mount_local_ssds() {
  local dir disk disks=() count=${env[LOCAL_SSDS]} at=/mnt/local-ssd
  while ((${#disks[@]} < count)); do disks+=("/dev/disk/by-id/google-local-nvme-ssd-${#disks[@]}"); done
  retry 120 "waiting for the local SSDs" ls "${disks[@]}" >/dev/null
  disk=${disks[0]}
  if ((count > 1)); then
    disk=/dev/md/slipway
    command -v mdadm >/dev/null || retry 300 "installing mdadm" apt_install mdadm
    [[ -e $disk ]] || mdadm --assemble "$disk" "${disks[@]}" ||
      must "striping the local SSDs" mdadm --create "$disk" --run --homehost=any --level=0 --raid-devices="$count" "${disks[@]}"
  fi
  if ! blkid -p "$disk" >/dev/null; then
    rm -f "$KEPT/joined" # a stop wipes them, and the kubelet's certificate with them
    must "formatting the local SSDs" mkfs.ext4 -q -m 0 "$disk"
  fi
  mountpoint -q "$at" || must "mounting the local SSDs" mount --mkdir "$disk" "$at"
  for dir in kubelet containerd; do
    mkdir -p "/var/lib/$dir"
    # The image may bring container images of its own.
    [[ -d $at/$dir ]] || { rm -rf "$at/new" && cp -a "/var/lib/$dir" "$at/new" && mv "$at/new" "$at/$dir"; }
    mountpoint -q "/var/lib/$dir" || mount --bind "$at/$dir" "/var/lib/$dir"
  done
}

# install_gpu takes the driver from Debian and the container toolkit from NVIDIA, unless the image has them.
install_gpu() {
  local toolkit=${env[DOWNLOAD_MIRROR]:-https:/}/nvidia.github.io/libnvidia-container key=/etc/apt/keyrings/nvidia.asc
  if ! command -v nvidia-smi >/dev/null || ! nvidia-smi -L; then
    sed -i 's/^Components: main$/& contrib non-free non-free-firmware/' /etc/apt/sources.list.d/*.sources
    retry 900 "installing the GPU driver" apt_install "linux-headers-$(uname -r)" nvidia-kernel-dkms nvidia-smi libcuda1
    modprobe -r nouveau 2>/dev/null || true
  fi
  if ! command -v nvidia-container-runtime >/dev/null; then
    retry 300 "downloading NVIDIA's key" curl -fsSL --max-time 60 "$toolkit/gpgkey" | put "$key"
    echo "deb [signed-by=$key] $toolkit/stable/deb/\$(ARCH) /" | put /etc/apt/sources.list.d/nvidia.list
    retry 300 "installing NVIDIA's container toolkit" apt_install nvidia-container-toolkit
  fi
  must "loading the GPU driver" nvidia-smi -L
}
