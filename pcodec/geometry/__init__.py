"""Operations on bare positions: neighbours, sampling and distances."""
