"""Small model-written catalogs, read from files as a user's would be."""

import pytest

import dmsg
from dmsg_catalog.store.cache import open_file

SHOP = """id,title,category,brand,price,colour
SH-100,Men's Running Shorts,Clothing > Shorts,Under Armour,24,black
SH-101,Women's Running Shorts,Clothing > Shorts,Fellside,28,red
SH-102,Cargo Shorts,Clothing > Shorts,Fellside,30,green
SH-103,Linen Shorts,Clothing > Shorts,Marlin,45,white
lg,Women's Training Leggings,Clothing > Leggings,Under Armour,75,black
s1,No-Show Socks,Clothing > Socks,Fellside,6,white
s2,Wool Hiking Socks,Clothing > Socks,Marlin,12,grey
j1,Leather Biker Jacket,Clothing > Jackets,Marlin,220,black
j2,Suede Bomber Jacket,Clothing > Jackets,Marlin,180,brown
j3,Kids' Rain Jacket,Clothing > Jackets,Fellside,35,yellow
sn,Canvas Sneakers,Footwear > Sneakers,Marlin,50,white
w1,Steel Diving Watch,Accessories > Watches,Tempora,300,silver
w2,Digital Sports Watch,Accessories > Watches,Tempora,40,black
kb,Kettlebell 4 kg,Fitness > Weights,Fellside,20,black
t1,Dome Tent,Camping > Tents,Fellside,150,green
t2,Tunnel Tent,Camping > Tents,Marlin,260,blue
tp,Tent Pegs,Camping > Spares,Fellside,5,silver
sb,Down Sleeping Bag,Camping > Sleeping Bags,Fellside,90,blue
n1,Roasted Almonds,Pantry > Snacks,Crunchwell,7,
n2,Salted Peanuts,Pantry > Snacks,Crunchwell,3,
n3,Nut-Free Oat Bars,Pantry > Snacks,Crunchwell,4,
n4,Pretzel Sticks,Pantry > Snacks,Crunchwell,2,
n5,Beef Jerky,Pantry > Snacks,Crunchwell,8,
k1,Ketchup for Hot Dogs,Pantry > Sauces,Crunchwell,3,
m1,Almond Milk,Pantry > Milk,Solara,2,
m2,Whole Milk,Pantry > Milk,Solara,1,
l1,Front Light FL-200X,Cycling > Lights,Tempora,19,
l2,Rear Light RL-90,Cycling > Lights,Tempora,15,
o1,Extra Virgin Olive Oil,Pantry > Oils,Solara,9,
o2,Virgin Coconut Oil,Pantry > Oils,Solara,8,
"""
SONGS = """id,title,artist,genre,year
d1,Paper Moon,No Doubt,Rock,1996
d2,Second Street,No Doubt,Rock,2001
q1,Marble Halls,Queen,Rock,1977
q2,Velvet Hour,Queen,Rock,1984
q3,Hello,Queen,Rock,1989
a1,Iron Road,AC/DC,Rock,1980
g1,Dust and Wire,Guns N' Roses,Rock,1991
m1,Hello,Mina Holt,Pop,2015
m2,Without Me,Mina Holt,Pop,2018
m3,Dancing Queen of June,Mina Holt,Pop,2020
b1,Golden Mile,Zoë Marchetti,Pop,1985
b2,Night Ferry,Zoë Marchetti feat. Oakfield,Pop,1987
y1,Thanks,Oakfield,Jazz,1962
y2,Workout,Oakfield,Jazz,1965
y3,Blue Stairs,Juno Park,Jazz,1959
"""
FILMS = """id,title,genres
1,Star Harbour (1981),Sci-Fi|Adventure
2,Star Harbour II: The Return (1984),Sci-Fi|Adventure
3,Star Harbour: First Light (2004),Sci-Fi
4,Moon Colony (1995),Sci-Fi|Horror
5,The Cellar (1992),Horror
6,Grandma's Big Day (1998),Comedy
7,Two for Tea (2012),Comedy|Romance
8,No Road Home (2007),Drama
9,Orbit (2019),Sci-Fi|Adventure
"""


@pytest.fixture(scope="session")
def opened(model, tmp_path_factory):
    def opened(text):
        path = tmp_path_factory.mktemp("catalog") / "items.csv"
        path.write_text(text, encoding="utf-8")
        return dmsg.DMSG(model, open_file(path, model.space))

    return opened


@pytest.fixture(scope="session")
def shop(opened):
    return opened(SHOP)


@pytest.fixture(scope="session")
def songs(opened):
    return opened(SONGS)


@pytest.fixture(scope="session")
def films(opened):
    return opened(FILMS)
