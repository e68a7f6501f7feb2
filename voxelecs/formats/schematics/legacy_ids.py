"""The names and properties that Minecraft 1.16 has for the ids and data values of 1.12 and before."""

from __future__ import annotations

from functools import cache

from voxelecs.blocks.imported.names import joined

DATA_VERSION = 2586
"""That of Minecraft 1.16.5."""

DYES = (
    "white", "orange", "magenta", "light_blue", "yellow", "lime", "pink", "gray",
    "light_gray", "cyan", "purple", "blue", "brown", "green", "red", "black",
)  # fmt: skip
_DYES = ",".join(DYES)
_WOODS = "oak,spruce,birch,jungle,acacia,dark_oak"
_STONE_SLABS = "smooth_stone,sandstone,petrified_oak,cobblestone,brick,stone_brick,nether_brick,quartz"

# A line is an id, and the entries of that id and the next ones. An entry is a name, or several that the data
# value's low bits choose from, and then its properties: rules from below, or constants. After `each`, every
# name has an id of its own.
_TABLE = f"""
    0 air; stone,granite,polished_granite,diorite,polished_diorite,andesite,polished_andesite; grass_block
    3 dirt,coarse_dirt,podzol; cobblestone; ({_WOODS})_planks; ({_WOODS})_sapling stage; bedrock
    8 water level; water level; lava level; lava level; sand,red_sand; gravel; gold_ore; iron_ore; coal_ore
    17 (oak,spruce,birch,jungle)_log log; (oak,spruce,birch,jungle)_leaves leaves; sponge,wet_sponge; glass
    21 lapis_ore; lapis_block; dispenser facing6 triggered; (,chiseled_,cut_)sandstone; note_block
    26 red_bed facing4 bed; powered_rail track powered; detector_rail track powered
    29 sticky_piston facing6 extended; cobweb; dead_bush,grass,fern; dead_bush; piston facing6 extended
    34 piston_head facing6 sticky; ({_DYES})_wool; moving_piston facing6 sticky; dandelion
    38 poppy,blue_orchid,allium,azure_bluet,red_tulip,orange_tulip,white_tulip,pink_tulip,oxeye_daisy
    39 brown_mushroom; red_mushroom; gold_block; iron_block; ({_STONE_SLABS})_slab type=double
    44 ({_STONE_SLABS})_slab slab; bricks; tnt; bookshelf; mossy_cobblestone; obsidian; wall_torch torch
    51 fire age; spawner; oak_stairs stairs; chest wall; redstone_wire power; diamond_ore; diamond_block
    58 crafting_table; wheat age7; farmland moisture; furnace wall lit=false; furnace wall lit=true
    63 oak_sign rotation; oak_door door; ladder wall; rail rail; cobblestone_stairs stairs; oak_wall_sign wall
    69 lever lever powered; stone_pressure_plate pressed; iron_door door; oak_pressure_plate pressed
    73 redstone_ore lit=false; redstone_ore lit=true; redstone_wall_torch torch lit=false
    76 redstone_wall_torch torch lit=true; stone_button button powered; snow layers; ice; snow_block
    81 cactus age; clay; sugar_cane age; jukebox record; oak_fence; carved_pumpkin facing4; netherrack
    88 soul_sand; glowstone; nether_portal portal; jack_o_lantern facing4; cake bites
    93 repeater facing4 delay powered=false; repeater facing4 delay powered=true
    95 ({_DYES})_stained_glass; oak_trapdoor trapdoor
    97 infested_(stone,cobblestone,stone_bricks,mossy_stone_bricks,cracked_stone_bricks,chiseled_stone_bricks)
    98 (,mossy_,cracked_,chiseled_)stone_bricks; brown_mushroom_block; red_mushroom_block; iron_bars
    102 glass_pane; melon; pumpkin_stem age7; melon_stem age7; vine vine; oak_fence_gate facing4 open
    108 brick_stairs stairs; stone_brick_stairs stairs; mycelium; lily_pad; nether_bricks; nether_brick_fence
    114 nether_brick_stairs stairs; nether_wart age3; enchanting_table; brewing_stand bottles; cauldron fill
    119 end_portal; end_portal_frame facing4 eye; end_stone; dragon_egg; redstone_lamp lit=false
    124 redstone_lamp lit=true; ({_WOODS})_slab type=double; ({_WOODS})_slab slab; cocoa facing4 pod
    128 sandstone_stairs stairs; emerald_ore; ender_chest wall; tripwire_hook facing4 attached powered
    132 tripwire wire attached; emerald_block; spruce_stairs stairs; birch_stairs stairs; jungle_stairs stairs
    137 command_block facing6 conditional; beacon; (,mossy_)cobblestone_wall; flower_pot; carrots age7
    142 potatoes age7; oak_button button powered; skeleton_wall_skull wall; anvil facing4
    146 trapped_chest wall; light_weighted_pressure_plate power; heavy_weighted_pressure_plate power
    149 comparator facing4 mode powered; comparator facing4 mode powered
    151 daylight_detector power inverted=false; redstone_block; nether_quartz_ore; hopper hopper
    155 quartz_block,chiseled_quartz_block; quartz_stairs stairs; activator_rail track powered
    158 dropper facing6 triggered; ({_DYES})_terracotta; ({_DYES})_stained_glass_pane
    161 (acacia,dark_oak)_leaves leaves; (acacia,dark_oak)_log log; acacia_stairs stairs
    164 dark_oak_stairs stairs; slime_block; barrier; iron_trapdoor trapdoor
    168 prismarine,prismarine_bricks,dark_prismarine; sea_lantern; hay_block log; ({_DYES})_carpet
    172 terracotta; coal_block; packed_ice; sunflower,lilac,tall_grass,large_fern,rose_bush,peony half
    176 white_banner rotation; white_wall_banner wall; daylight_detector power inverted=true
    179 (,chiseled_,cut_)red_sandstone; red_sandstone_stairs stairs; red_sandstone_slab type=double
    182 red_sandstone_slab slab
    183 each (spruce,birch,jungle,dark_oak,acacia)_fence_gate facing4 open
    188 each (spruce,birch,jungle,dark_oak,acacia)_fence
    193 each (spruce,birch,jungle,acacia,dark_oak)_door door
    198 end_rod facing6; chorus_plant; chorus_flower age5; purpur_block; purpur_pillar log
    203 purpur_stairs stairs; purpur_slab type=double; purpur_slab slab; end_stone_bricks; beetroots age3
    208 grass_path; end_gateway; repeating_command_block facing6 conditional
    211 chain_command_block facing6 conditional; frosted_ice age3; magma_block; nether_wart_block
    215 red_nether_bricks; bone_block log; structure_void; observer facing6 powered
    219 each ({_DYES})_shulker_box facing6
    235 each ({_DYES})_glazed_terracotta facing4
    251 ({_DYES})_concrete; ({_DYES})_concrete_powder
    255 structure_block structure
"""

_FLAG = "false true"
_STRAIGHT = "north_south east_west ascending_east ascending_west ascending_north ascending_south"


def _counting(first: int, last: int) -> str:
    return " ".join(map(str, range(first, last + 1)))


# A rule is some (property, first bit, values). It takes as many bits as number its values.
_RULES: dict[str, list[tuple[str, int, str]]] = {
    **{name: [(name, 3, _FLAG)] for name in ("powered", "triggered", "extended", "conditional")},
    **{name: [(name, 2, _FLAG)] for name in ("open", "eye", "attached")},
    **{name: [(name, 0, _counting(0, 15))] for name in ("level", "age", "power", "rotation")},
    **{f"age{last}": [("age", 0, _counting(0, last))] for last in (3, 5, 7)},
    "facing4": [("facing", 0, "south west north east")],
    "facing6": [("facing", 0, "down up north south west east")],
    "wall": [("facing", 0, "north north north south west east")],
    "torch": [("facing", 0, "north east west south north")],
    "hopper": [("facing", 0, "down down north south west east"), ("enabled", 3, "true false")],
    "button": [
        ("facing", 0, "north east west south north north"),
        ("face", 0, "ceiling " + "wall " * 4 + "floor"),
    ],
    "lever": [
        ("facing", 0, "west east west south north north west north"),
        ("face", 0, "ceiling wall wall wall wall floor floor ceiling"),
    ],
    "stairs": [("facing", 0, "east west south north"), ("half", 2, "bottom top"), ("shape", 0, "straight")],
    "trapdoor": [("facing", 0, "north south west east"), ("open", 2, _FLAG), ("half", 3, "bottom top")],
    "door": [("facing", 0, "east south west north"), ("open", 2, _FLAG), ("half", 3, "lower upper")],
    "bed": [("occupied", 2, _FLAG), ("part", 3, "foot head")],
    "slab": [("type", 3, "bottom top")],
    "half": [("half", 3, "lower upper")],
    "log": [("axis", 2, "y x z")],
    "portal": [("axis", 0, "x x z")],
    "leaves": [("persistent", 2, _FLAG)],
    "stage": [("stage", 3, "0 1")],
    "track": [("shape", 0, _STRAIGHT)],
    "rail": [("shape", 0, f"{_STRAIGHT} south_east south_west north_west north_east")],
    "sticky": [("type", 3, "normal sticky")],
    "pressed": [("powered", 0, _FLAG)],
    "record": [("has_record", 0, _FLAG)],
    "moisture": [("moisture", 0, _counting(0, 7))],
    "layers": [("layers", 0, _counting(1, 8))],
    "bites": [("bites", 0, _counting(0, 6))],
    "fill": [("level", 0, _counting(0, 3))],
    "pod": [("age", 2, _counting(0, 2))],
    "delay": [("delay", 2, _counting(1, 4))],
    "mode": [("mode", 2, "compare subtract")],
    "wire": [("powered", 0, _FLAG), ("disarmed", 3, _FLAG)],
    "vine": [(side, bit, _FLAG) for bit, side in enumerate(("south", "west", "north", "east"))],
    "bottles": [(f"has_bottle_{bit}", bit, _FLAG) for bit in range(3)],
    "structure": [("mode", 0, "save load corner data")],
}
# By data value: the faces of a huge mushroom's block that have skin, by their first letters.
_SKINS = ("", "unw", "un", "une", "uw", "u", "ue", "usw", "us", "use", "nesw", "", "", "", "udnesw", "udnesw")
_FACES = ("up", "down", "north", "east", "south", "west")
_POTTED = (
    "", "poppy", "dandelion", "oak_sapling", "spruce_sapling", "birch_sapling", "jungle_sapling",
    "red_mushroom", "brown_mushroom", "cactus", "dead_bush", "fern", "acacia_sapling", "dark_oak_sapling",
    "blue_orchid", "allium",
)  # fmt: skip
_SEAMLESS_SLABS = {
    (43, 8): "smooth_stone",
    (43, 9): "smooth_sandstone",
    (43, 15): "smooth_quartz",
    (181, 8): "smooth_red_sandstone",
}
_Properties = dict[str, str]


def modern_name(block: int, data: int) -> str | None:
    """Return a block's name, with the properties that its data value holds. None if it is not vanilla."""
    if block not in _entries():
        return None
    paths, rules = _entries()[block]
    properties = dict(rule.split("=") for rule in rules if "=" in rule)
    for key, first_bit, values in (each for rule in rules for each in _RULES.get(rule, ())):
        properties[key] = _chosen(values.split(), data >> first_bit)
    path, properties = _corrected(block, data, _chosen(paths, data), properties)
    return joined(f"minecraft:{path}", dict(sorted(properties.items())))


def _chosen(values: list[str], bits: int) -> str:
    """Return the value that some low bits number, or like the game the first if there is none."""
    index = bits % (1 << (len(values) - 1).bit_length())
    return values[index] if index < len(values) else values[0]


def _corrected(block: int, data: int, path: str, properties: _Properties) -> tuple[str, _Properties]:
    """Apply the rules under which a data value changes the type, or what its other bits mean."""
    if (block, data) in _SEAMLESS_SLABS:
        return _SEAMLESS_SLABS[block, data], {}
    if path.endswith("_log") and data >= 12:
        return path.replace("_log", "_wood"), properties
    if path.endswith("wall_torch") and not 1 <= data <= 4:
        return path.replace("wall_", ""), {key: text for key, text in properties.items() if key != "facing"}
    if path.endswith("_door"):
        upper = {"hinge": "right" if data & 1 else "left", "powered": "true" if data & 2 else "false"}
        halves = (
            upper | {"facing": "east", "open": "false"} if data & 8 else {"hinge": "left", "powered": "false"}
        )
        return path, properties | halves
    if path.endswith("_mushroom_block"):
        skins = {face: "true" if face[0] in _SKINS[data] else "false" for face in _FACES}
        return "mushroom_stem" if data in (10, 15) else path, skins
    if path == "flower_pot" and data:
        return f"potted_{_POTTED[data]}", {}
    if path == "skeleton_wall_skull" and data & 7 < 2:
        return "skeleton_skull", {"rotation": "0"}
    if path == "anvil":
        return _chosen(["anvil", "chipped_anvil", "damaged_anvil"], data >> 2), properties
    if block == 155 and 2 <= data <= 4:
        return "quartz_pillar", {"axis": "yxz"[data - 2]}
    return path, properties


@cache
def _entries() -> dict[int, tuple[list[str], list[str]]]:
    """Return each id's names and rules."""
    entries, block = {}, 0
    for entry in _TABLE.strip().replace("\n", ";").split(";"):
        words = entry.split()
        if words[0].isdigit():
            block = int(words.pop(0))
        is_series = words[0] == "each"
        pattern, *rules = words[is_series:]
        prefix, _, rest = pattern.rpartition("(")
        choices, _, suffix = rest.partition(")")
        paths = [prefix + choice + suffix for choice in choices.split(",")]
        for own in [[path] for path in paths] if is_series else [paths]:
            entries[block] = own, rules
            block += 1
    return entries
