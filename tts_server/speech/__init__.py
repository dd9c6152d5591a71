"""From a request to its audio. Every front door calls `Service.speak`; `Utterance._run` shows what happens then."""
