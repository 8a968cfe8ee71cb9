"""The retained messages by which Home Assistant discovers one source's sensors."""

import hashlib
import json
from collections.abc import Iterator

# Key: name, template, unit. Home Assistant reads the text "None" as unknown.
SENSORS = {
    "species": ("Species", "{{ value_json.species or value_json.status }}", None),
    "status": ("Status", "{{ value_json.status }}", None),
    "probability": ("Probability", "{{ value_json }}", "%"),
    "level": ("Level", "{{ value_json.level }}", None),
    "ms": ("Time", "{{ value_json.cost.ms }}", "ms"),
}


def discovery_messages(
    prefix: str, title: str, source_topic: str, status_topic: str
) -> Iterator[tuple[str, str]]:
    """Yield topics and payloads. Ids follow the topic, so they outlive a new journal."""
    latest_topic = f"{source_topic}/latest"
    device = f"edgeid_{hashlib.sha256(latest_topic.encode()).hexdigest()[:12]}"
    for key, (name, template, unit) in SENSORS.items():
        sensor = {
            "name": name,
            "unique_id": f"{device}_{key}",
            "state_topic": f"{source_topic}/percent" if key == "probability" else latest_topic,
            "value_template": template,
            "availability_topic": status_topic,
            "device": {"identifiers": [device], "name": title.replace("/", " ")},
            "origin": {"name": "edgeid"},
        }
        if unit:
            sensor["unit_of_measurement"] = unit
        if key == "species":
            sensor["json_attributes_topic"] = latest_topic
        yield f"{prefix}/sensor/{device}/{key}/config", json.dumps(sensor)
