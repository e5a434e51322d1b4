# Three gateways in a triangle, with a host at each.
version: 1
kind: lab
name: triangle

gateways:
  - name: r21
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.21.1/24}
      - {name: to-r22, role: core, device: "tap:core0", address: 192.0.2.2/30, mtu: 1600}
      - {name: to-r23, role: core, device: "tap:core1", address: 192.0.2.9/30, mtu: 1600}
    isis: {net: 49.0001.0000.0000.0021.00, hello: 1s}
    bier: {bfr-id: 21, prefix: 203.0.113.21, membership: &membership {joins: on-query}}
  - name: r22
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.22.1/24}
      - {name: to-r21, role: core, device: "tap:core0", address: 192.0.2.1/30, mtu: 1600}
      - {name: to-r23, role: core, device: "tap:core1", address: 192.0.2.5/30, mtu: 1600}
    isis: {net: 49.0001.0000.0000.0022.00, hello: 1s}
    bier: {bfr-id: 22, prefix: 203.0.113.22, membership: *membership}
  - name: r23
    ports:
      - {name: lan, role: access, device: "tap:lan0", address: 198.18.23.1/24}
      - {name: to-r21, role: core, device: "tap:core0", address: 192.0.2.10/30, mtu: 1600}
      - {name: to-r22, role: core, device: "tap:core1", address: 192.0.2.6/30, mtu: 1600}
    isis: {net: 49.0001.0000.0000.0023.00, hello: 1s}
    bier: {bfr-id: 23, prefix: 203.0.113.23, membership: *membership}

hosts:
  - {name: viewer, address: 198.18.21.2/24}
  - {name: sender, address: 198.18.22.2/24}
  - {name: idle, address: 198.18.23.2/24}

links:
  - [r21.to-r22, r22.to-r21]
  - [r21.to-r23, r23.to-r21]
  - [r22.to-r23, r23.to-r22]
  - [r21.lan, viewer]
  - [r22.lan, sender]
  - [r23.lan, idle]
