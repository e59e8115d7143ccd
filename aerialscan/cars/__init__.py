"""From ALIEN anchors to car points."""
