#!/bin/bash
# The first process in the namespaces of a virtual machine: it makes the boot disk and becomes QEMU.
set -euo pipefail
umask 022
name=$1 address=$2 metadata=$3 domain=$4 layers=$5 hypervisor=$6 kernel=$7 image=$8 disk=$9 gigabytes=${10}
shift 10 # what is left is each disk's loop device, and its file and link in the guest

mount --make-rprivate /
mkdir -p "$disk"/{changes,work,root}
cd "$disk"
mount -t overlay -o "lowerdir=$layers/hypervisor:$layers/common:$hypervisor,upperdir=changes,workdir=work" overlay root
cd root
mount --bind "$disk" media
mount -t proc -o ro proc proc
for dir in dev run; do mount -t tmpfs -o mode=755 tmpfs $dir; done
mkdir -p dev/disk/by-id run/files
cp -a --parents /dev/{null,urandom,fd,net/tun} /dev/loop* .
[[ ! -e /dev/kvm ]] || cp -a /dev/kvm dev
cp -a "$layers"/{common,vm}/. run/files
cp "$kernel" run/kernel
touch run/image && mount --bind -o ro "$image" run/image
pivot_root . mnt
umount -l /mnt
hash -r

[[ -e /media/boot.qcow2 ]] || qemu-img create -q -f qcow2 -b /run/image -F raw /media/boot.qcow2 "${gigabytes}G"

# The image's /init unpacks these files at each boot.
cd /run/files
rm -r etc/containerd # a concession to the shared kernel
echo "$name" >etc/hostname
printf '%s\n' '127.0.0.1 localhost' "$address $name.$domain $name" "$metadata metadata.google.internal" >etc/hosts
printf '%s\n' "nameserver $metadata" "search $domain google.internal" >etc/resolv.conf
read -r _ _ gateway _ < <(ip route show default)
read -r _ _ _ _ mtu _ < <(ip link show ens4)
printf '%s\n' '[Match]' Name=ens4 '[Link]' "MTUBytes=$mtu" '[Network]' "Address=$address/32" \
  '[Route]' "Gateway=$gateway" GatewayOnLink=yes >etc/systemd/network/vpc.network

options='root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet systemd.ssh_auto=no'
if grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -e /dev/kvm ]]; then
  processor=(-accel kvm -cpu host)
else
  # What is turned off here is slow to emulate.
  # containerd loads its own AppArmor profile without the unit.
  processor=(-accel tcg -cpu "max,la57=off,x2apic=off,erms=off,fsrm=off,smap=off,pku=off")
  options+=' mitigations=off init_on_alloc=0 cryptomgr.notests audit=0 lsm=landlock,yama,apparmor'
  options+=' systemd.mask=apparmor.service'
  # So is a switch between tasks. With Linux's own slices, the API server gets too little done to start.
  mkdir -p etc/tmpfiles.d
  printf 'w /sys/kernel/debug/sched/%s - - - - %s\n' base_slice_ns 30000000 features NO_WAKEUP_PREEMPTION \
    >etc/tmpfiles.d/emulated.conf
fi
tar -cf /run/files.tar .

# The VM's first NIC takes the place of this namespace's. Its second leads only to this namespace, for in-vm.
ip address flush dev ens4
ip link add vpc type bridge
for tap in first second; do ip tuntap add "$tap" mode tap && ip link set "$tap" up; done
for port in ens4 first; do ip link set "$port" master vpc; done
ip link set vpc up
ip address add 198.19.0.1/30 dev second

# follow tells QEMU's monitor whenever a disk has grown.
follow() {
  local known size
  known=$(blockdev --getsize64 "$2")
  while sleep 1; do
    size=$(blockdev --getsize64 "$2")
    ((size == known)) || { echo "block_resize $1 ${size}B" && sleep 1; } >/dev/tcp/127.0.0.1/4444
    known=$size
  done
}

drive=if=none,cache=unsafe,discard=unmap,detect-zeroes=unmap
# The kernel has NVMe built in, so it needs no initramfs.
disks=(-drive "$drive,id=boot,format=qcow2,file=/media/boot.qcow2" -device "nvme,drive=boot,serial=boot"
  -drive "$drive,id=files,format=raw,file=/run/files.tar" -device "virtio-blk-pci,drive=files")
while (($# > 0)); do
  touch "/$2" "/$3" # the sandbox removes them when the disk is detached
  id=${1##*/}
  disks+=(-drive "$drive,id=$id,format=raw,file=$1" -device "virtio-blk-pci,drive=$id,serial=${3#*/google-}")
  follow "$id" "$1" &
  shift 3
done

# A login takes seconds under emulation, so commands share this one. It also brings the API server's port into these
# namespaces, where the imitated cloud controller manager looks for that and for the cluster's CA.
while sleep 5; do ssh -M -N -L 6443:127.0.0.1:6443 vm || true; done &>/dev/null &
until [[ -S /run/vm ]] && ssh vm 'until : </dev/tcp/127.0.0.1/6443; do sleep 10; done
  tar -C / -c etc/kubernetes/pki/ca.{crt,key}' | tar -C / -x; do sleep 5; done &>/dev/null &

exec qemu-system-x86_64 -nodefaults -display none "${processor[@]}" -smp 2 -m 4G \
  -kernel /run/kernel -append "$options" \
  -serial stdio -monitor tcp:127.0.0.1:4444,server=on,wait=off \
  -netdev tap,id=first,ifname=first,script=no,downscript=no -device virtio-net-pci,netdev=first,addr=4,romfile= \
  -netdev tap,id=second,ifname=second,script=no,downscript=no -device virtio-net-pci,netdev=second,addr=5,romfile= \
  -device virtio-rng-pci "${disks[@]}"
