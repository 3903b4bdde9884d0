"""The 81 fans and the judge's extra kong fan: names, values, and what each one rules out.

Values are those of the official rules. The exclusions are the ones that Botzone's judge applies,
by way of summerinsects/mahjong-algorithm. They apply from the top of the list down, and a fan that
is ruled out rules out nothing.
"""

from __future__ import annotations

from typing import NamedTuple


class Fan(NamedTuple):
    value: int
    name: str
    chinese: str
    excludes: tuple[str, ...]


def _fan(value: int, name: str, chinese: str, *excludes: str) -> Fan:
    return Fan(value, name, chinese, excludes)


_PLAIN_PUNG = "Pung of Terminals or Honors"
_MIXED_ENDS = "All Terminals and Honors"
_LESSER_KNITTED = "Lesser Honors and Knitted Tiles"
_OUTSIDE = ("All Pungs", "Outside Hand", _PLAIN_PUNG)
_FLUSH = ("Full Flush", "No Honors")
_CONCEALED = ("Fully Concealed Hand", "Concealed Hand")
_WIND_PUNGS = ("Prevalent Wind", "Seat Wind", _PLAIN_PUNG)
_ENDS = ("All Chows", "Two Terminal Chows", "No Honors")
_TWO_CHOWS = ("Short Straight", "Two Terminal Chows")

FANS = (
    _fan(88, "Big Four Winds", "大四喜", "All Pungs", *_WIND_PUNGS),
    _fan(88, "Big Three Dragons", "大三元"),
    _fan(88, "All Green", "绿一色", "Half Flush"),
    _fan(88, "Nine Gates", "九莲宝灯", *_FLUSH, *_CONCEALED),
    _fan(88, "Four Kongs", "四杠", "All Pungs", "Single Wait"),
    _fan(88, "Seven Shifted Pairs", "连七对", "Seven Pairs", *_FLUSH),
    _fan(88, "Thirteen Orphans", "十三幺", "All Terminals and Honors", "All Types"),
    _fan(64, "All Terminals", "清幺九", _MIXED_ENDS, *_OUTSIDE, "Double Pung", "No Honors"),
    _fan(64, "Little Four Winds", "小四喜", "Big Three Winds", _PLAIN_PUNG),
    _fan(64, "Little Three Dragons", "小三元", "Two Dragon Pungs"),
    _fan(64, "All Honors", "字一色", "All Terminals and Honors", *_OUTSIDE),
    _fan(64, "Four Concealed Pungs", "四暗刻", "All Pungs", *_CONCEALED),
    _fan(64, "Pure Terminal Chows", "一色双龙会", "Full Flush", "Pure Double Chow", *_ENDS),
    _fan(48, "Quadruple Chow", "一色四同顺", "Pure Triple Chow", "Pure Double Chow", "Tile Hog"),
    _fan(48, "Four Pure Shifted Pungs", "一色四节高", "Pure Shifted Pungs", "All Pungs"),
    _fan(32, "Four Pure Shifted Chows", "一色四步高", "Pure Shifted Chows", *_TWO_CHOWS),
    _fan(32, "Three Kongs", "三杠"),
    _fan(32, "All Terminals and Honors", "混幺九", *_OUTSIDE),
    _fan(24, "Seven Pairs", "七对"),
    _fan(24, "Greater Honors and Knitted Tiles", "七星不靠", _LESSER_KNITTED, "All Types"),
    _fan(24, "All Even Pungs", "全双刻", "All Pungs", "All Simples", "No Honors"),
    _fan(24, "Full Flush", "清一色", "No Honors"),
    _fan(24, "Pure Triple Chow", "一色三同顺"),
    _fan(24, "Pure Shifted Pungs", "一色三节高"),
    _fan(24, "Upper Tiles", "全大", "Upper Four", "No Honors"),
    _fan(24, "Middle Tiles", "全中", "All Simples", "No Honors"),
    _fan(24, "Lower Tiles", "全小", "Lower Four", "No Honors"),
    _fan(16, "Pure Straight", "清龙"),
    _fan(16, "Three-Suited Terminal Chows", "三色双龙会", "Mixed Double Chow", *_ENDS),
    _fan(16, "Pure Shifted Chows", "一色三步高"),
    _fan(16, "All Fives", "全带五", "All Simples", "No Honors"),
    _fan(16, "Triple Pung", "三同刻"),
    _fan(16, "Three Concealed Pungs", "三暗刻"),
    _fan(12, "Lesser Honors and Knitted Tiles", "全不靠", "All Types"),
    _fan(12, "Knitted Straight", "组合龙"),
    _fan(12, "Upper Four", "大于五", "No Honors"),
    _fan(12, "Lower Four", "小于五", "No Honors"),
    _fan(12, "Big Three Winds", "三风刻"),
    _fan(8, "Mixed Straight", "花龙"),
    _fan(8, "Reversible Tiles", "推不倒", "One Voided Suit"),
    _fan(8, "Mixed Triple Chow", "三色三同顺"),
    _fan(8, "Mixed Shifted Pungs", "三色三节高"),
    _fan(8, "Chicken Hand", "无番和"),
    _fan(8, "Last Tile Draw", "妙手回春", "Self-Drawn"),
    _fan(8, "Last Tile Claim", "海底捞月"),
    _fan(8, "Out with Replacement Tile", "杠上开花", "Self-Drawn"),
    _fan(8, "Robbing the Kong", "抢杠和", "Last Tile"),
    _fan(6, "All Pungs", "碰碰和"),
    _fan(6, "Half Flush", "混一色"),
    _fan(6, "Mixed Shifted Chows", "三色三步高"),
    _fan(6, "All Types", "五门齐"),
    _fan(6, "Melded Hand", "全求人", "Single Wait"),
    _fan(6, "Two Concealed Kongs", "双暗杠", "Two Concealed Pungs"),
    _fan(6, "Two Dragon Pungs", "双箭刻"),
    _fan(5, "Concealed Kong and Melded Kong", "明暗杠"),
    _fan(4, "Outside Hand", "全带幺"),
    _fan(4, "Fully Concealed Hand", "不求人", "Self-Drawn"),
    _fan(4, "Two Melded Kongs", "双明杠"),
    _fan(4, "Last Tile", "和绝张"),
    _fan(2, "Dragon Pung", "箭刻"),
    _fan(2, "Prevalent Wind", "圈风刻"),
    _fan(2, "Seat Wind", "门风刻"),
    _fan(2, "Concealed Hand", "门前清"),
    _fan(2, "All Chows", "平和", "No Honors"),
    _fan(2, "Tile Hog", "四归一"),
    _fan(2, "Double Pung", "双同刻"),
    _fan(2, "Two Concealed Pungs", "双暗刻"),
    _fan(2, "Concealed Kong", "暗杠"),
    _fan(2, "All Simples", "断幺", "No Honors"),
    _fan(1, "Pure Double Chow", "一般高"),
    _fan(1, "Mixed Double Chow", "喜相逢"),
    _fan(1, "Short Straight", "连六"),
    _fan(1, "Two Terminal Chows", "老少副"),
    _fan(1, _PLAIN_PUNG, "幺九刻"),
    _fan(1, "Melded Kong", "明杠"),
    _fan(1, "One Voided Suit", "缺一门"),
    _fan(1, "No Honors", "无字"),
    _fan(1, "Edge Wait", "边张", "Closed Wait", "Single Wait"),
    _fan(1, "Closed Wait", "嵌张", "Single Wait"),
    _fan(1, "Single Wait", "单钓将"),
    _fan(1, "Self-Drawn", "自摸"),
    _fan(1, "Flower Tiles", "花牌"),
)  # fmt: skip
