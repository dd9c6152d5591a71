"""The words that stage directions are made of."""

from tts_server.text.traced import words

# Each sound as voices name it, and after the bar as people also write it.
_SOUNDS = {
    "laugh": """laugh 大笑 嬉笑 낄낄 | laughs laughing laughter lacht lachen gelächter rit rire rires ríe risa risas
        ride risata risate 笑 笑声 웃음 हँसी हंसी""",
    "chuckle": "chuckle 轻笑 | chuckles chuckling snicker snickers snigger sniggers",
    "giggle": "giggle | giggles giggling kichert",
    "sigh": "sigh 한숨 | sighs sighing seufzt seufzen soupir soupire suspira suspiro sospira sospiro 叹气 叹息",
    "cough": "cough 咳嗽 咳 기침 헛기침 | coughs coughing throat hustet tousse tose tossisce",
    "sniffle": "sniffle sniff 훌쩍 抽鼻子 | sniffles sniffling sniffs sniffing",
    "groan": "groan moan gemito 신음 呻吟 | groans groaning moans moaning stöhnt gémit",
    "yawn": "yawn 하품 | yawns yawning gähnt bâille bosteza sbadiglia",
    "gasp": "gasp 헐 | gasps gasping",
    "whimper": "whimper | whimpers whimpering",
    "snort": "snort resoplido | snorts snorting scoff scoffs",
    "cry": "cry sob | cries crying sobs sobbing weeps weeping",
    "scream": "scream | screams screaming shrieks",
    "whisper": "whisper | whispers whispering whispered flüstert chuchote susurra sussurra",
    "growl": "growl grunt 으르렁 | growls growling grunts grunting",
    "exhale": "exhale | exhales exhaling",
    "inhale": "inhale breath breathe | inhales inhaling breathes breathing",
    "gulp": "gulp | gulps swallows",
    "hum": "hum | hums humming",
    "sing": "sing | sings singing",
    "shout": "shout | shouts shouting yells yelling",
    "sneeze": "sneeze | sneezes",
    "snore": "snore | snores snoring",
}
_NEXT_BEST = {"laugh": ("chuckle",), "chuckle": ("giggle", "laugh"), "giggle": ("chuckle", "laugh")}


def _names(sound: str) -> list[str]:
    return [name for each in (sound, *_NEXT_BEST.get(sound, ())) for name in _SOUNDS[each].partition("|")[0].split()]


SOUNDS = {word: (word, *_names(sound)) for sound, forms in _SOUNDS.items() for word in words(forms) - {"|"}}
"""For each word, the names of the tags that can perform it, the best first."""

GESTURES = words(
    """applauds beams blinks blushes blushing bows claps cringes facepalms frowning frowns gestures giggles glances
    glares grimaces grinning grins grumbles grumbling hesitates hugs leans mumbles mumbling murmurs muttering mutters
    nodding nods pauses pouts shivers shrugging shrugs shudders smiles smiling smirking smirks speaking speaks squints
    stammers stares stuttering stutters thinks waves whistles winces winking winks"""
) | {
    *("clears throat", "clearing throat", "clears his", "clears her", "clears my", "takes deep breath", "takes breath"),
    *("rolls eyes", "rolls his eyes", "rolls her eyes", "shakes head", "shakes his head", "shakes her head"),
    *("raises eyebrow", "tilts head", "scratches head", "adjusts glasses", "looks around", "looks away", "trails off"),
    *("sound of", "sounds of", "voice breaking", "voice breaks", "voice cracking", "voice cracks", "voice trembling"),
    *("starts laughing", "bursts out laughing", "lowers voice", "crosses arms", "bites lip", "작은 웃음"),
}
NOISES = words(
    """aplausos applaudissements applaus applause applausi barking barks beat beep beeps buzzes buzzing cheering cheers
    clapping creaking creaks crosstalk explosion footsteps grin gunshot inaudible knocking knocks music musica musik
    musique música nod noise pause ringing rings rustling shrug silence slams smile static thud thunder unintelligible
    wink 掌声 박수"""
)
MANNERS = words("accent breath tone voice")
MOODS = words(
    """affectionate afraid amazed amused anger angry annoyance annoyed anxious apologetic ashamed awkward bashful bored
    breathless calm casual cautious cheeky cheerful cheery concerned confident confused curious deadpan defensive
    delighted depressed desperate disappointed disgust disgusted doubtful dramatic dreamy drowsy eager embarrassed
    emotional empathetic encouraging enthusiastic exasperated excited excitement exhausted fear fearful flirty flustered
    frantic friendly frightened frustrated furious gentle giddy gleeful gloomy grateful grave grim groggy grumpy happy
    hesitant hoarse hopeful horrified hushed hysterical impatient indignant inquisitive ironic irritated jealous jittery
    joking jolly joy joyful loud melancholic menacing mischievous mocking monotone mysterious nervous nostalgic ominous
    outraged panicked panicking panicky pensive playful pleading polite proud puzzled quiet reassuring regretful relaxed
    relieved reluctant resigned rushed sad sadness sarcasm sarcastic sassy scared serious shaky sheepish shocked shy
    sincere skeptical sleepy slow sly smug sneering soft solemn somber soothing sorrowful startled stern stressed
    stunned surprise surprised suspicious sympathetic tearful teasing terrified thoughtful thrilled timid tired
    trembling triumphant uneasy upset weary whiny wistful worried wry"""
)
NO_ADVERBS = words(
    """ally anomaly apply assembly daily early family fly hourly italy july monthly only quarterly reply supply weekly
    yearly"""
)
QUALITIES = words(
    """background bell big bitter brief bright clock cold content deep dog door dry faint fast firm flat hard harder
    hearty heavy high kind knowing light long longer low mock neutral normal patient phone quick rapid sharp short
    slight small sweet tender tense uncertain upbeat urgent very warm weak"""
)
"""These have other uses in brackets, as in `[Urgent]`, so they count only beside a sound or a mood."""
