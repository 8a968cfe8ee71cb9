"""An RTSP camera that streams a JPEG file: `rtsp_camera.py PORT FILE USER PASSWORD`."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

port, picture, user, password = sys.argv[1:]
Gst.init(None)

factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f'( multifilesrc location="{picture}" loop=true caps=image/jpeg,framerate=10/1 ! jpegdec '
    "! videoconvert ! video/x-raw,format=I420 ! jpegenc quality=92 ! rtpjpegpay name=pay0 )"
)
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
permissions = GstRtspServer.RTSPPermissions()
for right in ("access", "construct"):
    permissions.add_permission_for_role("viewer", f"media.factory.{right}", True)
factory.set_permissions(permissions)

token, auth = GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
token.set_string("media.factory.role", "viewer")
auth.add_basic(auth.make_basic(user, password), token)

server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/stream", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
