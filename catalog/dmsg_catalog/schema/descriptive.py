"""The columns with no role that a shop or a library shows to anyone, by trade. Names go by `meaning`."""

import re

# These say what a thing is, so they join its text.
TELLING = re.compile(
    "sub ?categor(y|ies)( ?[12])?|category (level |l)?[2-4]|(playlist )?(sub ?)?genres?|article type|moods?"
    "|styles?|materials?|matiere|fabric|diet(ary)?( tags| info| labels)?|cuisine|course"
    "|meal( type)?|variety|grape"
    "|subtitle|series|occasions?|usage|sport|activity|room|compatib(ility|le with)|platforms?"
)
# A product's variants differ in these.
OPTIONS = re.compile(
    r"option ?\d|materials?|pattern|styles?|finish|scent|flavou?r|format|binding|capacity|storage|variation"
)
_ANY_GOODS = (
    "condition|model( number| no)?|(key )?features|highlights?|specifications|specs|care( instructions)?"
    "|country( of origin)?|origin|made in|region|province|warranty( period)?|guarantee|season|range|line"
    "|age( group| range| rating)?|(min(imum)?|required|recommended) age|(target )?audience|suitable for"
    "|(skill )?level|difficulty|purpose|use|shape|theme|handmade|eco friendly|recycled|certifications?"
    "|(net |shipping )?weight( unit)?|grams|gewicht|poids|width|height|length|depth|diameter|thickness"
    "|dimensions|(pack|package|unit|serving|bottle) size|unit( of measure)?|uom|pieces|volume"
    "|quantity per unit"
    "|barcode|ean ?(13)?|upc( ean)?|gtin|asin|mpn|additional image link|image alt"
)
_OFFERS = (
    "(compare at|was|original|old) price|msrp|rrp|mrp|uvp|currency( code)?"
    "|price per( 100 ?g| litre| liter| kilo)?|(is )?(new|featured|(on )?sale|best ?seller)"
    "|badge|ribbon|free (shipping|delivery)|(shipping|delivery) (cost|time)"
)
_OPINIONS = (
    "((average|avg|star|user|customer|imdb|content) )?ratings?( rate| average)?|stars|points|popularity"
    "|(review|imdb|meta|critic) ?score|vote (average|count)|(ratings?|reviews?) count|votes"
    "|(number of|no of|num) (ratings|reviews|votes)"
)
_CLOTHES_AND_HOME = (
    "fit|sleeves?( length)?|neckline|closure|composition|heel height|waist|inseam"
    "|waterproof|water resistan(t|ce)"
    "|assembly( required)?|seats|indoor outdoor|(skin|hair) type|shade|spf|pet( type)?|species|life stage"
)
_FOOD = (
    "ingredients|allergens?( info)?|contains|labels|(is )?(vegan|vegetarian|organic|halal|kosher|fair ?trade)"
    "|(is )?(gluten|dairy|nut|lactose|sugar|alcohol) free|tasting notes|abv|alcohol|roast|servings|serves"
    "|nutri ?score( grade)?|(calories|kcal|energy( kcal)?|proteins?|fat|carb(ohydrate)?s|sugars?|fib(re|er)"
    "|salt|sodium)(( per)? (100 ?g|serving))?|spice level|winery|brewery|producer|appellation|(food )?pairing"
    "|(total|prep|cook(ing)?) time"
)
_DEVICES = (
    "power|voltage|wattage|battery( life| capacity| type)?|(internal )?storage( capacity| type)?|memory|ram"
    "|ssd|hdd"
    "|(screen|display)( size| type)?|(screen )?resolution|refresh rate|processor|cpu|gpu|graphics( card)?"
    "|operating system|os|connectivity|wireless|bluetooth|wi ?fi|ports|connector|interface|form factor"
    "|energy (class|rating|label)|noise cancell?(ing|ation)|megapixels|lumens"
)
_MEDIA = (
    "original (title|language)|edition|publishers?|imprint|(record )?label|composers?|conductor|illustrator"
    "|translator|narrator|directors?|cast|actors|star ?\\d|studio|developers?|certificate|tagline"
    "|languages?( code)?|isbn ?(10|13)?|pages|page count|(number of|no of|num) (pages|players|tracks)"
    "|((min|max) )?players|reading (age|level)|(series|volume|disc) (number|position)|number|decade|era"
    "|duration|(run|play(ing)?) ?time|time|minutes|tempo|bpm|mode|time signature|explicit|instruments?"
    "|danceability|valence|loudness|acousticness|instrumentalness|liveness|speechiness|preview url|isrc"
)
_TRADES = (_ANY_GOODS, _OFFERS, _OPINIONS, _CLOTHES_AND_HOME, _FOOD, _DEVICES, _MEDIA)
DESCRIPTIVE = re.compile("|".join([TELLING.pattern, OPTIONS.pattern, *_TRADES]))
# Names that are public only with such values: "500 g" is no stock count, and "C# minor" no licence key.
BY_VALUES = {
    "quantity|qty|inhalt|contents?": r"(?i).*\d ?(k?g|[cm]?l|oz|lbs?|x ?\d).*",
    "key": r".{1,9}",
}
