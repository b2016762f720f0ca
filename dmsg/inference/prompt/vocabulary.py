"""The English that prompts are read with."""

from itertools import permutations

from dmsg_catalog.words.english import ARTICLES, AUDIENCES, LINKS, Audience, word_set

# After one of these, the prompt starts over: "for my bike I need a lock".
ASKING = word_set(
    "need want wanna show find recommend suggest add include play get buy give prefer hear seeking"
)
OWNERS = word_set("my his her our their own bought")
VAGUE = word_set("something anything everything what whatever way how somewhere")
CHAT = (
    ARTICLES
    | ASKING
    | word_set(
        """i im id ill ive me we us you your it its they them he she this these those there here is are am
        was be been do does did have has had can could would will should may might must lets let please pls
        thanks thank thx hi hello hey ok okay yes yeah yep no nope sure oh um hmm well wow nice great good
        cool awesome perfect excellent amazing wonderful love like liked loved enjoy looking look searching
        shopping make create build put throw try see listen listening watch help got go some any more few
        couple bit lot lots other another also too just only really very quite maybe perhaps actually now
        then again instead all both and or but plus kind sort type thats what something anything how mood
        feel sell carry else choice suggestion recommendation think thinking meant believe hoping wondering
        trying wanted going already even much many such same different definitely probably possible
        possibly able know said say tell gonna youre were weve theyre favorite favourite fantastic lovely
        brilliant alright exactly along added adding"""
    )
)
# Words that say nothing of an item.
EMPTY = (
    CHAT
    | LINKS
    | OWNERS
    | VAGUE
    | word_set(
        """stuff thing item product one ones option idea selection list best new being not than if up out
        off over under made released similar"""
    )
)
# In a shop these are things, unless a word of FOLLOWS_A_VERB comes next.
THINGS_TOO = word_set("watch can throw bit")
FOLLOWS_A_VERB = ARTICLES | word_set("i you we it me my be of more less have get do use wear")
MEDIA = word_set(
    """song track tune music playlist mix album artist band singer hit film movie flick book novel read title
    series trilogy saga"""
)
# These verbs are nouns after a word of BEFORE_A_NOUN: "songs about love", "a play".
NOUNS_TOO = word_set("love play")
BEFORE_A_NOUN = ARTICLES | word_set("about of in on for some any")
# So is "love" before one of these, unless a word of BEFORE_A_VERB shows that somebody loves them.
OF_LOVE = MEDIA | word_set("story poem poetry letter ballad triangle")
BEFORE_A_VERB = word_set(
    "i id we wed you they he she who would do to really just also both all absolutely still kids"
)
CONTAINERS = word_set("pair set pack box bottle bag jar can tin bunch piece cup roll range variety style")
# These ask for several kinds of thing, and say nothing of which.
PACKAGING = word_set(
    """kit set bundle pack package outfit look wardrobe gear essentials basics supplies equipment
    necessities setup ingredients everything night day routine attire goods starter complete"""
)
# A prompt that ends in one of these wants several kinds of thing.
KITS = (PACKAGING - {"starter"}) | word_set(
    """accessories gift present hamper party trip weekend parts clothes clothing apparel wear breakfast
    brunch lunch dinner meal holiday vacation interview date session wedding birthday picnic barbecue bbq
    christmas halloween evening morning commute workout cookout potluck sleepover"""
)

# These describe a thing without making it another: a "sturdy pan" is a pan, and a "camera pan" is none.
ADJECTIVES = word_set(
    """affordable basic beautiful better big budget casual cheap cheaper cheapest chic classic classy
    comfortable comfy compact cosy cozy cute decent delicious durable easy elegant everyday expensive extra
    fancy fashionable fast fresh fun healthy high huge ideal inexpensive large latest little local luxury
    modern normal ordinary plain popular powerful practical premium proper quality quick regular reliable
    replacement simple small smart soft solid spare special standard strong sturdy stylish suitable tasty
    tiny trendy unique useful warm yummy"""
)
# A thing for one of these is another thing: dog food is no food, nor a car tyre a bicycle's.
OTHER_USERS = word_set("dog puppy cat kitten pet horse bird aquarium car motor motorbike motorcycle boat")
BUILDING = word_set("build building assemble assembling")
CHEAP = word_set("cheap cheaper cheapest affordable inexpensive bargain")
# Alone, these ask for a department. With a purpose, as in "camera accessories", they ask for a kit.
DEPARTMENTS = word_set("clothes clothing apparel accessories parts")
_CONTRARY = "front rear, wired wireless, left right, indoor outdoor, sweetened unsweetened, summer winter"
OPPOSITES = {one: other for pair in _CONTRARY.split(",") for one, other in permutations(word_set(pair))}
_SAME = """bike bicycle, trouser pant, jumper sweater pullover, trainer sneaker, tee tshirt, crisp chip,
    biscuit cookie, sweets candy, nappy diaper, torch flashlight, sofa couch, tv television telly,
    fridge refrigerator, handbag purse, rucksack backpack, mudguard fender, pram stroller pushchair, cot crib,
    duvet comforter, aubergine eggplant, courgette zucchini, prawn shrimp, coriander cilantro, spanner wrench,
    tap faucet, phone smartphone cellphone, earphone earbud, swimsuit swimwear, perfume fragrance, rug carpet,
    cushion pillow, waistcoat vest, dummy pacifier, hoover vacuum, clothes clothing apparel,
    mic microphone, umbrella brolly, potato spud, mayo mayonnaise, ketchup catsup, pajamas pjs,
    wellies wellingtons, sausage banger"""
# Other names for one kind of thing, most of them British and American.
SYNONYMS = {word: sorted(group) for group in map(word_set, _SAME.split(",")) for word in group}

PEOPLE: dict[Audience, frozenset[str]] = {
    "men": word_set("him guy dad father husband boyfriend brother grandpa grandfather uncle groom"),
    "women": word_set("her she mum mom mother wife girlfriend sister grandma grandmother aunt bride"),
    "children": word_set("grandson granddaughter grandchild preschooler newborn"),
}
RELATIVES = frozenset[str]().union(*PEOPLE.values())
# These mean an audience only after "for": "baby spinach" and "Junior Mints" are for anyone.
AFTER_FOR = word_set("baby junior youth") | RELATIVES
WHOM = {word: name for table in (AUDIENCES, PEOPLE) for name, words in table.items() for word in words}

_NUTS = """nut almond peanut cashew walnut pecan hazelnut pistachio macadamia chestnut praline marzipan
    nutella nougat pesto satay gianduja baklava"""
_DAIRY = """dairy lactose milk cheese butter cream yogurt yoghurt whey ghee kefir custard cheddar mozzarella
    parmesan parmigiano pecorino feta brie ricotta mascarpone gouda halloumi paneer buttermilk gelato"""
_GLUTEN = """gluten wheat barley rye spelt semolina couscous bulgur flour bread baguette bagel croissant
    sourdough pasta spaghetti penne fusilli linguine tagliatelle lasagne lasagna macaroni noodle cracker
    pretzel biscuit cookie cake muffin pastry pizza breadcrumb breadstick seitan beer"""
_PORK = "pork bacon ham sausage salami pepperoni prosciutto pancetta chorizo lard"
_MEAT = f"meat beef steak veal lamb mutton chicken turkey duck venison jerky meatball gelatin {_PORK}"
_SHELLFISH = "shellfish shrimp prawn crab lobster mussel oyster clam scallop crayfish squid"
_FISH = "fish salmon tuna cod haddock trout sardine anchovy mackerel herring tilapia halibut bass"
_EGGS = "egg mayonnaise mayo meringue omelette"
# What a word rules out besides itself. An encoder finds too few of these, and a miss can harm someone.
FAMILIES = {
    name: word_set(members)
    for names, members in {
        "nut": _NUTS,
        "dairy lactose milk": _DAIRY,
        "gluten wheat": _GLUTEN,
        "pork": _PORK,
        "meat": _MEAT,
        "shellfish": _SHELLFISH,
        "fish": _FISH,
        "seafood": f"seafood {_FISH} {_SHELLFISH}",
        "egg": _EGGS,
        "soy soya": "soy soya tofu edamame miso tempeh tamari",
        "sesame": "sesame tahini hummus halva",
        "sugar": "sugar syrup candy caramel toffee fudge",
        "caffeine": "caffeine coffee espresso latte cappuccino matcha cola guarana",
        "alcohol alcoholic booze": """alcohol alcoholic wine beer ale lager cider vodka gin rum whisky
            whiskey bourbon tequila brandy liqueur champagne prosecco""",
        "leather": "leather suede nubuck calfskin lambskin cowhide shearling",
        "wool": "wool woollen woolen merino cashmere alpaca mohair lambswool tweed",
    }.items()
    for name in word_set(names)
}
# An item that says one of these is taken at its word: "vegan cheese" has no dairy.
CLEARED_BY = {
    **dict.fromkeys(word_set("dairy lactose milk egg"), word_set("vegan")),
    **dict.fromkeys(
        word_set("meat pork fish shellfish seafood"), word_set("vegan vegetarian veggie meatless")
    ),
    "leather": word_set("vegan faux"),
    "caffeine": word_set("decaf"),
    "sugar": word_set("unsweetened sugarless"),
}
PLANT_MILKS = word_set("almond soy soya oat coconut rice cashew hemp")
DIETS = {
    "vegetarian": ("meat", "seafood"),
    "meatless": ("meat",),
    "vegan": ("meat", "seafood", "dairy", "egg", "leather", "wool"),
}
