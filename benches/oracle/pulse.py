"""A clock that runs as fast as the control plane does, so that a slow machine is not taken for a cluster at rest.

It scales a Deployment whose pod fits nowhere up and down. A beat has been through the API server, two controllers and,
on the way up, the scheduler. Their queues are served in order, so work that was due before the beat has been taken up.
"""

from __future__ import annotations

import http.client
import threading
import time
from contextlib import suppress

from controlplane import ControlPlane, Object, Refused, address
from kubelet import state
from storyteller import manifest

PAUSE_SECONDS = 0.5


class Pulse:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        #: When each beat ended, by the monotonic clock.
        self.beats: list[float] = []

    def start(self) -> None:
        labels = {"app": "pulse"}
        pod = {"containers": [{"name": "main", "image": "pulse"}], "nodeSelector": {"take": "none"}}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        deployment = self.plane.api.create(manifest("apps/v1", "Deployment", "pulse", spec))
        threading.Thread(target=self.run, args=[deployment], daemon=True).start()

    def run(self, deployment: Object) -> None:
        api, replicas = self.plane.client(), 1
        with suppress(OSError, http.client.HTTPException, Refused):  # With no more beats, no take settles.
            for change, pod in self.plane.client().watch("/api/v1/namespaces/default/pods"):
                if state(pod) == "pending" if replicas else change == "DELETED":
                    self.beats.append(time.monotonic())
                    time.sleep(PAUSE_SECONDS)
                    replicas = 1 - replicas
                    api.call("PATCH", address(deployment), {"spec": {"replicas": replicas}})

    def since(self, moment: float) -> int:
        return sum(beat > moment for beat in self.beats[-100:])
