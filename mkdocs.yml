site_name: voxelecs
site_description: An endless, editable voxel world for Panda3D games
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - index.md
  - tutorial.md
  - gallery.md
  - Guides:
      - your-game.md
      - starting.md
      - survival.md
      - streaming.md
      - lod.md
      - occlusion-culling.md
      - blocks.md
      - block-states.md
      - textures.md
      - rendering.md
      - generators.md
      - noise.md
      - editing.md
      - smooth-terrain.md
      - block-updates.md
      - physics.md
      - bodies.md
      - pathfinding.md
      - destruction.md
      - player.md
      - picking.md
      - saves.md
      - entities.md
      - models.md
      - importing.md
      - schematic-formats.md
      - voxelizing.md
      - viewing.md
      - multiplayer.md
      - multiplayer-entities.md
      - exchanging-records.md
      - custom-systems.md
      - pool.md
      - shipping.md
  - How it works:
      - architecture.md
      - pipeline.md
      - meshing.md
      - save-format.md
      - protocol.md
      - performance.md
  - Reference:
      - api.md
      - command.md
      - troubleshooting.md
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - tables
  - toc:
      permalink: true
      toc_depth: 3
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format
plugins:
  - search
