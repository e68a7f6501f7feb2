"""The colour and pattern of each material that an imported name can hold. The colours are our own choice."""

from __future__ import annotations

# For each pattern, a key of `textures.PATTERNS`: phrases of names, each followed by its colour.
_BY_PATTERN = {
    "stone": """
        stone 8a8a8a andesite 898b8a diorite c4c4c2 granite 9a6a57 deepslate 505054 tuff 6c6e66 calcite dfe0dc
        blackstone 322c33 basalt 55555a netherrack 70302e end_stone dbdda2 obsidian 1c152b dripstone 886b5b
        crying_obsidian 34145a prismarine 62a094 dark_prismarine 365d4d purpur a87ca8 magma 9a4218
        nether 33191e red_nether 4f0d10 resin cf5c1e desert_stone 86503a sculk 0f252c ancient_debris 63443a
        lodestone 8f9194 respawn_anchor 33204a furnace 77787b blast_furnace 5f6064 smoker 5c5348
        dispenser 77787b dropper 77787b observer 5c5d60 crafter 757173 grindstone 8c8c8c stonecutter 7b7774
        lever 7a6a52 tripwire_hook 8d8270 piston 8f7c5c sticky_piston 7d925c repeater a39a98 comparator a8a0a0
        stonebrick 7d7d7d desert_stonebrick 86503a obsidianbrick 1c152b permafrost 4a4036
    """,
    "cobblestone": """
        cobblestone 7f7f80 cobble 7f7f80 mossycobble 6c785c desert_cobble 7d4a36 desertcobble 7d4a36
        bedrock 505050 raw_iron a8886c raw_gold dcaa30 raw_copper 9c6c50
    """,
    "gravel": "gravel 86807d soul_sand 53402f soul_soil 4c3a2e",
    "grains": """
        sand dccf9f red_sand bf682b desert_sand ce9c5e silver_sand c4c2b8 snow f4f8fc snowblock f4f8fc
        clay a0a6b3 mud 3e3a3d packed_mud 8f6b50 mud_brick 8a6850 moss 5a7030 pale_moss 6b7368
        nether_wart 76100e warped_wart 177c7a crimson_nylium 842222 warped_nylium 2c7464 sponge c6c04c
        mycelium 706368 podzol 5c4020 dried_kelp 333d28 honeycomb e6961f coral c0607c dead 847c78
        tube_coral 3258cf brain_coral cf5ca0 bubble_coral a41ca2 fire_coral a4242f horn_coral d8c842
        brown_mushroom 957052 red_mushroom c83030 mushroom_stem ccc4b9 mushroom_brown 957052
        mushroom_red c83030 packed_ice 8eb4f8 blue_ice 76a8fa cave_ice 8eb4f8 compost 4e3a22
        chorus 70486f apple c42c24 cocoa 9c5c28 ghast 746c6c egg e4e0c4 dragon_egg 140c18
    """,
    "dirt": "dirt 86603f soil 5c4028 farmland 634020 dirt_path 947a42 grass_path 947a42",
    "turf": "grass_block 649840 dirt_with 649840",
    "sandstone": """
        sandstone d9cb9b red_sandstone b66320 desert_sandstone bd9660 silver_sandstone c2c0b6
        sandstonebrick d9cb9b
    """,
    "brick": "brick 985a48",
    "smooth": """
        quartz ece6df terracotta 985e44 hardened_clay 985e44 concrete 8f8f88 bone e2dec9 bones e2dec9
        candle e8d4a0 skeleton c4c4c4 wither_skeleton 343434 zombie 4c7c3c player b08464 creeper 68b860
        dragon 1c1c1c piglin e4a074 skull c4c4c4 cake ecdccb flower_pot 7c4534 decorated_pot 8a4f3c
        conduit a08c70 heavy_core 54585f sea_pickle 60682c redstone_wire a01008 tripwire b8b8b8
        bottle c8dce0 drinking_glass c8dce0
    """,
    "metal": """
        iron d8d8d8 steel c4c4c4 steelblock c4c4c4 gold f4d040 goldblock f4d040 diamond 66e8e0
        diamondblock 66e8e0 emerald 30c85c lapis 22468e redstone b01c08 coal 18181a coalblock 18181a
        netherite 443e40 copper c06c50 copperblock c06c50 tin c8ccd0 tinblock c8ccd0 bronze b8743c
        bronzeblock b8743c exposed a27e68 weathered 6c9a6e oxidized 52a486 mese e0dc30 amethyst 8864c0
        light_weighted f4d040 heavy_weighted d8d8d8 anvil 464646 hopper 4a4a4c cauldron 4a4a4c chain 3c4250
        bell f0cc50 lightning_rod c06c50 brewing_stand 7a6a54 enchanting_table 6c2c38 daylight_detector 84745c
        end_portal 5c7864 end_gateway 141c24 shulker_box 8c628c command 9c8070 structure 5a4a5c
        jigsaw 504450 spawner 26323e vault 3a4650 target e0b0a0 tnt b84434 ender_chest 2c4044
    """,
    "planks": """
        planks ad8850 wood ad8850 wooden ad8850 oak ad8850 spruce 745432 pine b89c6c birch c4b27b
        aspen d0c49c jungle a07452 junglewood 5c3c20 jungletree 5c3c20 acacia a85a34 dark_oak 452d16
        mangrove 763630 cherry e2b3ac pale_oak e4d9d6 bamboo c2ad50 crimson 672f47 warped 2c6964 tree ad8850
        creaking 585048
        ladder a07c48 scaffolding c4a458 lectern ad8850 campfire 5c4428 chest a4742c composter 805a30
        torch a07c48
    """,
    "crate": """
        crafting_table 8c6038 table 74583c loom a48460 barrel 84623a note 5c3c2a jukebox 5e402e
        beehive b4925a bee_nest caa04c
    """,
    "shelf": "bookshelf 785c3a shelf 785c3a",
    "pillar": "hay a88c28 straw c4a840 melon 70941f pumpkin c87418 jack_o_lantern e09c30 cactus 56822c",
    "cloth": "wool ebecec carpet ebecec bed a42c28 banner ebecec",
    "glass": "glass c4dce4 pane c4dce4 tinted_glass 2e2832 obsidian_glass 2e2832 obsidian_pane 2e2832",
    "jelly": "ice 96bcfa slime 72c05c honey f8b438 nether_portal 5c10c0",
    "bars": "bars 8c8e8c bar 8c8e8c iron_bars 8c8e8c",
    "lamp": """
        glowstone f4c878 sea_lantern c4e0d8 shroomlight f49848 froglight f4ecc4 redstone_lamp d8a060
        lamp f4e0a0 meselamp f4f0a0 beacon 90e4e0 lantern f4b860 soul_lantern 78d8e0 end_rod f4eee0
    """,
    "water": "water 2a70c0 bubble_column 2a70c0",
    "lava": "lava dc6414",
    "leaves": """
        leaves 478030 needles 30603c azalea 5c8030 vine 3c7424 lichen 748878 sculk_vein 0c3844
        lily_pad 28782c waterlily 28782c petals f0b0d4 leaf_litter 8c6034 wildflowers e8d878 frogspawn 6c5c50
        mangrove_roots 4c3c28
    """,
    "grass": """
        grass 62a03c junglegrass 3c7c2c dry_grass b8a858 seagrass 347c24 roots 9c7050 crimson_roots 80102c
        warped_roots 148c7c nether_sprouts 149484 fire f09020 soul_fire 40c4cc flame f09020
    """,
    "fern": """
        fern 48883c bush 3c7034 sapling 4c8830 dripleaf 70942c plant 4c8830 crop 4c8830
        carrots 48902c potatoes 54a030 beetroots 48882c melon_stem 7c9830 pumpkin_stem 7c9830 cotton 88a868
    """,
    "twigs": """
        dead_bush 80592c shrub 80592c bush_stem 5c4428 cobweb e4e8e8 pointed_dripstone 846858
    """,
    "reeds": """
        sugar_cane 88b858 papyrus 78a840 kelp 54842c weeping_vines 800c0c twisting_vines 148878
        cave_vines 5c7028 hanging_moss 6b7368
    """,
    "wheat": "wheat b89c3c",
    "mushroom": "mushroom c83030 crimson_fungus c83030 warped_fungus 28907c",
    "flower": """
        flower e87ca0 dandelion f8d830 poppy d82828 rose c82028 rose_bush c82028 orchid 38b0e8 allium b878e8
        bluet e4e8f0 tulip e04828 daisy f0f0e8 cornflower 4c6ce0 lily_of_the_valley f8f8f8 wither_rose 2c2820
        sunflower f8c828 lilac c898cc peony e4b0ec torchflower f08828 eyeblossom a89ca8 blossom e470a8
        geranium 4c6ce0 viola 8850c8 chrysanthemum 88c848
    """,
    "rail": "rail 8c8070 powered_rail b09050 powerrail b09050 brakerail 9c6050",
}
_DYES = """
    white e9ecec light_gray 8e8e86 silver 8e8e86 gray 3e4447 grey 8e8e86 dark_grey 3e4447 black 17171b
    brown 724728 red a12722 orange f07613 yellow f8c627 lime 70b919 green 546d1b dark_green 2c5014 cyan 158991
    light_blue 3aafd9 blue 35399d purple 792aac violet 792aac magenta bd44b3 pink ed8dac
"""
# Where a wood's bark or leaves differ from an oak's.
_BARK = """
    spruce 3e2814 pine 54381f birch d8d6cf aspen c8c8bc jungle 57441c jungletree 44301a acacia 686157
    dark_oak 3c2f1a mangrove 544229 cherry 38212c pale_oak 585048 bamboo 80903a crimson 5e1a20 warped 3a3a4e
"""
_LEAVES = """
    spruce 345c3c pine 345c3c birch 6c9440 aspen 70a038 jungle 348c28 acacia 6c8c28 dark_oak 386c24
    mangrove 4c842c cherry e8acc8 pale_oak 8c9488 flowering 70803c
"""


def _pairs(table: str) -> dict[str, str]:
    words = table.split()
    return dict(zip(words[::2], words[1::2], strict=True))


PHRASES = {
    phrase: (pattern, color)
    for pattern, table in _BY_PATTERN.items()
    for phrase, color in _pairs(table).items()
}
DYE_COLORS, BARK_COLORS, LEAF_COLORS = _pairs(_DYES), _pairs(_BARK), _pairs(_LEAVES)
OAK_BARK = "6b5332"

# The phrases whose colour a dye's name replaces.
DYED = frozenset(
    {"wool", "carpet", "bed", "banner", "concrete", "terracotta", "hardened_clay", "glass", "pane", "candle"}
    | {"shulker_box", "tulip", "dandelion", "flower"}
)
# Words that change the pattern of stone, metal or clay. The first here that a name has decides.
FINISHES = {
    "glazed": "glazed",
    "brick": "bricks",
    "stonebrick": "bricks",
    "sandstonebrick": "bricks",
    "obsidianbrick": "bricks",
    "tile": "tiles",
    "chiseled": "chiseled",
    "pillar": "pillar",
    "cobbled": "cobblestone",
    "polished": "polished",
    "cut": "tiles",
    "smooth": "smooth",
    "powder": "grains",
}
# The red, green and blue light of the blocks that give any. With a property `lit`, it must be true.
LIGHTS = {
    **dict.fromkeys(("torch", "lantern", "campfire", "fire", "flame", "jack_o_lantern"), (14, 12, 9)),
    **dict.fromkeys(("glowstone", "shroomlight", "froglight", "lamp", "meselamp", "bulb"), (15, 14, 11)),
    **dict.fromkeys(("soul_torch", "soul_lantern", "soul_campfire", "soul_fire"), (6, 10, 11)),
    **dict.fromkeys(("sea_lantern", "beacon", "conduit", "end_rod", "light"), (14, 15, 15)),
    **dict.fromkeys(("furnace", "smoker", "candle"), (12, 9, 6)),
    "redstone_torch": (7, 2, 1),
    "nether_portal": (8, 4, 11),
    "lava": (15, 10, 5),
    "magma": (4, 2, 1),
}
LIT_ON_REQUEST = ("furnace", "smoker", "candle", "bulb")  # without the property, these are dark
