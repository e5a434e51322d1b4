# A gateway in the cloud overlay. The network gives it its role, by its name.
version: 1
kind: gateway
name: east-a
ports:
  - name: uplink
    role: underlay
    device: interface:eth1
    address: 198.51.100.11/24            # its address in the network
    next-hop: 198.51.100.1               # the router to other subnets
    mtu: 1550                            # VXLAN adds 50 bytes to a host's packet
overlay:
  controller: https://192.0.2.10:7400
  token-file: /etc/fanwire/east-a.token  # from `fanwire token create --gateway east-a`
  ca-file: /etc/fanwire/ca.pem           # leave it out to trust the system's authorities
