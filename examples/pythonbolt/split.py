"""A bolt that splits sentences into words. It runs on Storm as it does on Gale."""

from pystorm import Bolt, Tuple


class Split(Bolt):
    def process(self, tup: Tuple) -> None:
        for word in tup.values.sentence.split():
            self.emit([word.casefold()])


if __name__ == "__main__":
    Split().run()
