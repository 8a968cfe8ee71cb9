# See docs/containers.md.
name: edgeid

services:
  edgeid:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        UID: ${EDGEID_UID:-1000}
        GID: ${EDGEID_GID:-1000}
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    ports:
      # Without the address, Docker opens the port to the network, and past the host's firewall.
      - "127.0.0.1:8420:8420"
    volumes:
      - type: bind
        source: ${EDGEID_FOLDER:?name the folder that holds edgeid.toml and the inbox}
        target: /data
        bind:
          create_host_path: false
      - state:/state
      - cache:/cache
    # For each ${NAME} in edgeid.toml, and for a USB camera:
    # environment:
    #   - WEBHOOK_TOKEN
    # devices: [/dev/video0]
    # group_add: [video]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # which is rotated

volumes:
  state:
  cache:
